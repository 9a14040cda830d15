#include "pending_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <random>

namespace tenon::app {
namespace {

namespace fs = std::filesystem;

// An interrupted matrix would leave many gigabytes behind.
std::array<std::atomic<const char*>, 3> unfinished;

void remove_unfinished(int signal) {
  for (const auto& path : unfinished) {
    if (const char* name = path) unlink(name);
  }
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

void replace_unfinished(const char* old, const char* path) {
  const auto slot = std::ranges::find(unfinished, old, [](const auto& own) { return own.load(); });
  if (slot != unfinished.end()) *slot = path;
}

void remove_on_signal(const char* path) {
  replace_unfinished(nullptr, path);
  for (const int signal : {SIGHUP, SIGINT, SIGTERM}) {
    // As under nohup.
    if (std::signal(signal, remove_unfinished) == SIG_IGN) std::signal(signal, SIG_IGN);
  }
  // A limit on file sizes then gives an error like any other.
  std::signal(SIGXFSZ, SIG_IGN);
}

}  // namespace

PendingFile::PendingFile(std::string path)
    : path_(std::move(path)), temporary_(text(path_, ".", std::random_device()(), ".partial")) {
  remove_on_signal(temporary_.c_str());
  file_ = open(temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (file_ >= 0) return;
  replace_unfinished(temporary_.c_str(), nullptr);
  fail(TENON_ERROR_INPUT, "cannot write ", path_, ": ", std::strerror(errno));
}

PendingFile::~PendingFile() {
  close(file_);
  if (!keep_) unlink(temporary_.c_str());
  replace_unfinished(temporary_.c_str(), nullptr);
}

void PendingFile::write_at(int64_t offset, std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t written = pwrite(file_, bytes.data(), bytes.size(), offset);
    if (written < 0) fail_with_cause();
    bytes.remove_prefix(written);
    offset += written;
  }
}

void PendingFile::publish(bool replace) {
  if (fsync(file_) != 0) fail_with_cause();
  keep_ = true;
  std::error_code error = std::make_error_code(std::errc::file_exists);
  if (replace || !fs::exists(path_)) fs::rename(temporary_, path_, error);
  if (!error) return;
  fail(TENON_ERROR_FAILED, "cannot write ", path_, ": ", error.message(),
       "; the new one is whole in ", temporary_);
}

void PendingFile::fail_with_cause() const {
  fail(TENON_ERROR_FAILED, "cannot write ", path_, ": ", std::strerror(errno));
}

}  // namespace tenon::app
