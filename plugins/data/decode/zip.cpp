#include <archive.h>
#include <archive_entry.h>
#include <unistd.h>

#include <cstring>
#include <stdexcept>

#include "decode/formats.hpp"

namespace tenon::data {
namespace {

size_t host_memory() { return sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE); }

// False if it is damaged, or not of that size. Its checksum is compared at its end.
bool read_member(archive* zip, std::string_view file, size_t size, ZipMember& member) {
  member = {};
  const void* block = nullptr;
  size_t count = 0;
  la_int64_t offset = 0;
  size_t filled = 0;
  int status = ARCHIVE_OK;
  while ((status = archive_read_data_block(zip, &block, &count, &offset)) == ARCHIVE_OK) {
    if (count > size - filled) return false;
    if (count == 0) continue;
    const auto* bytes = static_cast<const char*>(block);
    const std::less<> before;
    if (count == size && !before(bytes, file.data()) && before(bytes, file.data() + file.size())) {
      member.bytes = {bytes, size};
    } else {
      if (filled == 0) member.unpacked = std::make_unique_for_overwrite<char[]>(size);
      std::memcpy(member.unpacked.get() + filled, bytes, count);
      member.bytes = {member.unpacked.get(), size};
    }
    filled += count;
  }
  return status == ARCHIVE_EOF && filled == size;
}

}  // namespace

void unzip(std::string_view file, const std::function<ZipMember*(const std::string&)>& place) {
  constexpr uint64_t kMaxDeflateRatio = 1032;
  const std::unique_ptr<archive, int (*)(archive*)> zip(archive_read_new(), archive_read_free);
  if (zip == nullptr) throw std::bad_alloc();
  const auto check = [&](bool succeeded) {
    if (succeeded) return;
    const char* cause = archive_error_string(zip.get());
    throw std::runtime_error(cause != nullptr ? cause : "a member is not of its stated size");
  };
  archive_read_support_format_zip_seekable(zip.get());
  check(archive_read_open_memory(zip.get(), file.data(), file.size()) == ARCHIVE_OK);
  uint64_t room = file.size() * kMaxDeflateRatio;
  archive_entry* entry = nullptr;
  for (int status = 0; (status = archive_read_next_header(zip.get(), &entry)) != ARCHIVE_EOF;) {
    check(status >= ARCHIVE_WARN);
    const char* name = archive_entry_pathname(entry);
    ZipMember* member = name != nullptr ? place(name) : nullptr;
    if (member == nullptr) continue;
    const size_t size = archive_entry_size(entry);
    if (size > room) {
      throw std::runtime_error(std::string(name) + " claims more bytes than the file can hold");
    }
    room -= size;
    if (size > file.size() && size > host_memory() / 2) {
      throw std::runtime_error(std::string(name) +
                               " would unpack to over half of this machine's memory; save it "
                               "without compression");
    }
    check(read_member(zip.get(), file, size, *member));
  }
}

}  // namespace tenon::data
