#include "stored_file.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <chrono>
#include <cstring>
#include <filesystem>
#include <fstream>

#include "tenon/base.hpp"

namespace tenon::data {

namespace fs = std::filesystem;

namespace {

int64_t modification_time(int file) {
  struct stat status{};
  fstat(file, &status);
  return status.st_mtim.tv_sec * 1'000'000'000 + status.st_mtim.tv_nsec;
}

}  // namespace

std::string read_bytes(const std::string& path, uint64_t max_bytes, Discretion discretion,
                       const std::string& shown) {
  const std::string& name = shown.empty() ? path : shown;
  std::ifstream file(path, std::ios::binary);
  require(file.is_open(), name, ": ", std::strerror(errno));
  std::error_code error;
  const uint64_t size = fs::file_size(path, error);
  require(!error, name, ": ", error.message());
  require(size <= max_bytes, name, ": its ", discretion.either(text(size, " ")),
          "bytes are over the limit of ", max_bytes);
  std::string bytes(size, 0);
  require(file.read(bytes.data(), std::ssize(bytes)).good(), name, ": cannot read it all");
  return bytes;
}

MappedFile::MappedFile(const std::string& path) : path_(path) {
  std::error_code error;
  size_ = fs::file_size(path, error);
  require(error != std::errc::not_supported, path, ": this is a pipe or a device; give a file");
  require(!error, path, ": ", error.message());
  require(size_ > 0, path, ": the file is empty");
  file_ = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  require(file_ >= 0, path, ": ", std::strerror(errno));
  modified_ = modification_time(file_);
  // Some FUSE file systems allow only a private mapping.
  for (const int sharing : {MAP_SHARED, MAP_PRIVATE}) {
    pages_ = mmap(nullptr, size_, PROT_READ, sharing, file_, 0);
    if (pages_ != MAP_FAILED) return;
  }
  const int cause = errno;
  close(file_);
  fail(TENON_ERROR_FAILED, path, ": ", std::strerror(cause));
}

void MappedFile::require_unchanged() const {
  const int64_t now =
      std::chrono::steady_clock::now().time_since_epoch() / std::chrono::milliseconds(1);
  if (asked_at_.load(std::memory_order_relaxed) == now) return;
  require(modification_time(file_) == modified_, path_,
          " was changed while the job was reading it");
  asked_at_.store(now, std::memory_order_relaxed);
}

MappedFile::~MappedFile() {
  munmap(pages_, size_);
  close(file_);
}

}  // namespace tenon::data
