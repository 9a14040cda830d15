#include "base/file.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <random>

#include "tenon/base.hpp"

namespace tenon::files {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kTemporaryEnd = ".partial";

std::string last_cause() { return std::generic_category().message(errno); }

OpenFile open_for_reading(const std::string& path) {
  OpenFile file(std::fopen(path.c_str(), "rbe"));
  if (!file) fail(TENON_ERROR_INPUT, "cannot read ", path, ": ", last_cause());
  return file;
}

// Gives the cause of a failure, after which no file is left, or else nothing.
std::string write_new(const std::string& path, const std::vector<std::string_view>& parts,
                      Readers readers = Readers::kByUmask) {
  const int descriptor = open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                              readers == Readers::kOwnerOnly ? S_IRUSR | S_IWUSR : DEFFILEMODE);
  if (descriptor < 0) return last_cause();
  const OpenFile file(fdopen(descriptor, "wb"));
  if (!file) throw std::bad_alloc();
  const auto write = [&](std::string_view part) {
    return std::fwrite(part.data(), 1, part.size(), file.get()) == part.size();
  };
  if (std::ranges::all_of(parts, write) && std::fflush(file.get()) == 0 &&
      (parts.empty() || fsync(fileno(file.get())) == 0)) {
    return {};
  }
  std::string cause = last_cause();
  std::remove(path.c_str());
  return cause;
}

}  // namespace

std::string temporary_beside(const std::string& path) {
  return text(path, ".", std::random_device()(), kTemporaryEnd);
}

bool exists(const std::string& path) {
  // What cannot be examined counts as present, so that opening it reports the real cause.
  std::error_code ignored;
  return fs::status(path, ignored).type() != fs::file_type::not_found;
}

bool is_same(const std::string& first, const std::string& second) {
  std::error_code ignored;
  return fs::equivalent(first, second, ignored);
}

std::vector<std::string> list_folder(const std::string& folder) {
  std::vector<std::string> names;
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(folder, ignored)) {
    names.push_back(entry.path().filename());
  }
  return names;
}

std::string read_start(const std::string& path, size_t limit) {
  const OpenFile file = open_for_reading(path);
  constexpr size_t kStep = 1 << 16;
  std::string bytes;
  for (size_t had = 0; had == bytes.size() && had < limit; had += kStep) {
    bytes.resize(std::min(had + kStep, limit));
    bytes.resize(had + std::fread(bytes.data() + had, 1, bytes.size() - had, file.get()));
  }
  if (std::ferror(file.get()) != 0) {
    fail(TENON_ERROR_INPUT, "cannot read ", path, ": ", last_cause());
  }
  return bytes;
}

InputFile::InputFile(std::string path) : path_(std::move(path)) {
  std::error_code error;
  size_ = fs::file_size(path_, error);
  require(!error, "cannot read ", path_, ": ", error.message());
  file_ = open_for_reading(path_);
}

std::string InputFile::read(uint64_t offset, size_t bytes) const {
  std::string result(bytes, '\0');
  if (fseeko(file_.get(), static_cast<off_t>(offset), SEEK_SET) != 0 ||
      std::fread(result.data(), 1, bytes, file_.get()) != bytes) {
    fail(TENON_ERROR_INPUT, "cannot read ", path_, ": ",
         std::feof(file_.get()) != 0 ? "it ends too soon" : last_cause());
  }
  return result;
}

MappedFile::MappedFile(const std::string& path) : size_(InputFile(path).size()) {
  if (size_ == 0) return;
  memory_ = mmap(nullptr, size_, PROT_READ, MAP_PRIVATE, fileno(open_for_reading(path).get()), 0);
  require(memory_ != MAP_FAILED, "cannot read ", path, ": ", last_cause());
}

MappedFile::~MappedFile() {
  if (size_ > 0) munmap(memory_, size_);
}

void prepare_output(const std::string& path) {
  const std::string folder = fs::path(path).parent_path();
  std::error_code error;
  fs::create_directories(folder, error);
  require(!error, "cannot make the folder ", folder, ": ", error.message());
  require(!fs::is_directory(path, error), "cannot write ", path, ": it is a folder");
  const std::string probe = temporary_beside(path);
  const std::string cause = write_new(probe, {});
  require(cause.empty(), "cannot write in the folder ", folder, ": ", cause);
  std::remove(probe.c_str());
}

void write_atomically(const std::string& path, const std::vector<std::string_view>& parts,
                      bool replace, Readers readers) {
  const std::string temporary = temporary_beside(path);
  std::string cause = write_new(temporary, parts, readers);
  if (!cause.empty()) fail(TENON_ERROR_FAILED, "cannot write ", path, ": ", cause);
  if (!replace && exists(path)) {
    cause = "another file has taken that name";
  } else if (std::rename(temporary.c_str(), path.c_str()) != 0) {
    cause = last_cause();
  } else {
    return;
  }
  fail(TENON_ERROR_FAILED, "cannot write ", path, ": ", cause, "; the new one is whole in ",
       temporary);
}

void restrict_to_owner(const std::string& path) {
  std::error_code error;
  fs::permissions(path, fs::perms::group_all | fs::perms::others_all, fs::perm_options::remove,
                  error);
  if (error) fail(TENON_ERROR_FAILED, "cannot keep ", path, " to its owner: ", error.message());
}

bool is_temporary_of(std::string_view found, std::string_view name) {
  return found.starts_with(text(name, ".")) && found.ends_with(kTemporaryEnd);
}

void append(const std::string& path, std::string_view bytes) {
  const OpenFile file(std::fopen(path.c_str(), "abe"));
  if (!file) fail(TENON_ERROR_FAILED, "cannot write ", path, ": ", last_cause());
  std::setvbuf(file.get(), nullptr, _IONBF, 0);
  const off_t end = lseek(fileno(file.get()), 0, SEEK_END);
  if (std::fwrite(bytes.data(), 1, bytes.size(), file.get()) == bytes.size()) return;
  const std::string cause = last_cause();
  std::error_code ignored;
  fs::resize_file(path, end, ignored);
  fail(TENON_ERROR_FAILED, "cannot write ", path, ": ", cause);
}

void sync_folder(const std::string& folder) {
  const OpenFile file(std::fopen(folder.c_str(), "re"));
  // EINVAL comes from file systems that have no such operation.
  if (!file || (fsync(fileno(file.get())) != 0 && errno != EINVAL)) {
    fail(TENON_ERROR_FAILED, "cannot sync the folder ", folder, ": ", last_cause());
  }
}

void remove(const std::string& path) {
  std::error_code error;
  fs::remove(path, error);
  if (error) fail(TENON_ERROR_FAILED, "cannot remove ", path, ": ", error.message());
}

}  // namespace tenon::files
