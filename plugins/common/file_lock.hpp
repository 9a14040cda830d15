#pragma once

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <filesystem>
#include <functional>
#include <system_error>

namespace tenon {

// Held by one process or thread at a time. The kernel drops the lock of a killed holder.
class FileLock {
 public:
  FileLock(const std::filesystem::path& path, const std::function<void()>& before_waiting) {
    std::filesystem::create_directories(path.parent_path());
    file_ = open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (file_ >= 0 && flock(file_, LOCK_EX | LOCK_NB) == 0) return;
    if (errno == EWOULDBLOCK) {
      before_waiting();
      if (flock(file_, LOCK_EX) == 0) return;
    }
    const int cause = errno;
    if (file_ >= 0) close(file_);
    throw std::system_error(cause, std::generic_category(), "cannot lock " + path.string());
  }
  FileLock(const FileLock&) = delete;
  FileLock& operator=(const FileLock&) = delete;
  ~FileLock() { close(file_); }

 private:
  int file_ = -1;
};

}  // namespace tenon
