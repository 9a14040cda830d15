// A file's bytes as they are stored.
#pragma once

#include <atomic>
#include <cstdint>
#include <string>
#include <string_view>

#include "discretion.hpp"

namespace tenon::data {

// Errors call the file `shown`, if that is given.
std::string read_bytes(const std::string& path, uint64_t max_bytes, Discretion discretion = {},
                       const std::string& shown = "");

// The system reads its pages as they are used, so it may be larger than memory, and processes that
// map one file share them.
class MappedFile {
 public:
  explicit MappedFile(const std::string& path);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  std::string_view bytes() const { return {static_cast<const char*>(pages_), size_}; }
  // For reads that come long after the checks. It asks the system at most once in a millisecond.
  void require_unchanged() const;

 private:
  std::string path_;
  int64_t modified_ = 0;                       // in nanoseconds
  mutable std::atomic<int64_t> asked_at_ = 0;  // in milliseconds
  int file_ = -1;
  void* pages_ = nullptr;
  size_t size_ = 0;
};

}  // namespace tenon::data
