#include "download/unpack.hpp"

#include <archive.h>
#include <archive_entry.h>
#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <memory>

#include "../common/sha256.hpp"
#include "download/output_file.hpp"
#include "download/transfer.hpp"

namespace tenon::data {
namespace {

constexpr std::size_t kBlockBytes = 1 << 20;

void verify(const std::string& name, const std::string& found, const std::string& expected) {
  if (expected.empty() || expected == found) return;
  throw MirrorError(
      fmt::format("wrong checksum: {} has SHA-256 {}, not {}", name, found, expected));
}

class Reader {
 public:
  Reader(const std::string& path, const Archive& listed)
      : is_bundle_(listed.name.ends_with(".tar.gz") || listed.name.ends_with(".zip")) {
    archive_read_support_filter_gzip(handle_.get());
    if (is_bundle_) {
      archive_read_support_format_tar(handle_.get());
      archive_read_support_format_zip(handle_.get());
    } else {
      archive_read_support_format_raw(handle_.get());
    }
    if (archive_read_open_filename(handle_.get(), path.c_str(), kBlockBytes) != ARCHIVE_OK) fail();
  }

  bool is_bundle() const { return is_bundle_; }

  // Moves to the next regular file. False at the end.
  bool next() {
    int status = ARCHIVE_OK;
    do {
      status = archive_read_next_header(handle_.get(), &entry_);
      if (status < ARCHIVE_WARN) fail();
    } while (status != ARCHIVE_EOF && archive_entry_filetype(entry_) != AE_IFREG);
    return status != ARCHIVE_EOF;
  }

  std::string_view path() const {
    const char* stored = archive_entry_pathname(entry_);
    return stored != nullptr ? stored : "";
  }
  std::string_view folder() const { return path().substr(0, path().rfind('/') + 1); }
  std::string_view name() const { return path().substr(folder().size()); }

  // The file's next bytes; none at its end.
  std::string_view read() {
    const la_ssize_t count = archive_read_data(handle_.get(), block_.data(), block_.size());
    if (count < 0) fail();
    return {block_.data(), static_cast<std::size_t>(count)};
  }

 private:
  [[noreturn]] void fail() const {
    const char* cause = archive_error_string(handle_.get());
    throw MirrorError(fmt::format("cannot unpack it: {}", cause != nullptr ? cause : "damaged"));
  }

  std::unique_ptr<archive, int (*)(archive*)> handle_{archive_read_new(), archive_read_free};
  archive_entry* entry_ = nullptr;
  std::string block_ = std::string(kBlockBytes, 0);
  bool is_bundle_;
};

// A member on its way to the disk.
class Output {
 public:
  Output(Member member, std::string folder)
      : member_(std::move(member)), folder_(std::move(folder)) {}

  bool takes(const Reader& reader) const {
    if (is_table()) return std::ranges::count(member_.text_folders, reader.folder()) > 0;
    return !file_ && (!reader.is_bundle() || reader.name() == member_.name);
  }

  void take(Reader& reader) {
    if (!file_) {
      file_ = std::make_unique<OutputFile>(folder_ + "/" + member_.name);
      if (is_table()) write("text,label\n");
    }
    if (is_table()) return write_row(reader);
    for (auto bytes = reader.read(); !bytes.empty(); bytes = reader.read()) write(bytes);
  }

  void finish() {
    if (!file_ && member_.is_optional()) return;
    if (!file_) throw MirrorError(fmt::format("it holds no {}", member_.name));
    verify(member_.name, checksum_.finish(), member_.sha256);
    file_->sync();
  }

 private:
  bool is_table() const { return !member_.text_folders.empty(); }

  void write_row(Reader& reader) {
    write("\"");
    for (auto bytes = reader.read(); !bytes.empty(); bytes = reader.read()) {
      std::string escaped;
      for (const char c : bytes) escaped.append(c == '"' ? 2 : 1, c);
      write(escaped);
    }
    const std::filesystem::path label = std::filesystem::path(reader.path()).parent_path();
    write(fmt::format("\",{}\n", label.filename().string()));
  }

  void write(std::string_view bytes) {
    written_ += bytes.size();
    if (written_ > member_.bytes) {
      throw MirrorError(fmt::format("{} is larger than {} bytes", member_.name, member_.bytes));
    }
    checksum_.add(bytes);
    file_->write(bytes);
  }

  Member member_;
  std::string folder_;
  std::unique_ptr<OutputFile> file_;
  Sha256 checksum_;
  std::uint64_t written_ = 0;
};

}  // namespace

void unpack(const std::string& path, const Archive& archive, const std::string& folder) {
  if (!archive.sha256.empty()) verify(archive.name, hash_file(path, Sha256()), archive.sha256);
  std::vector<Output> outputs;
  outputs.reserve(archive.members.size());
  for (const Member& member : archive.members) outputs.emplace_back(member, folder);
  for (Reader reader(path, archive); reader.next();) {
    const auto output =
        std::ranges::find_if(outputs, [&](const Output& one) { return one.takes(reader); });
    if (output != outputs.end()) output->take(reader);
  }
  for (Output& output : outputs) output.finish();
}

}  // namespace tenon::data
