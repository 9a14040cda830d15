#include "base/shared_file.hpp"

#include <fcntl.h>
#include <mntent.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <filesystem>
#include <thread>

#include "base/stopwatch.hpp"
#include "tenon/base.hpp"

namespace tenon::files {
namespace {

constexpr double kLockPatienceSeconds = 300;
constexpr const char* kLockAdvice =
    "; keep it on a file system whose locks reach all machines, such as NFS with its lock service "
    "or Lustre mounted with flock";

std::string errno_text() { return std::generic_category().message(errno); }

// False if the file system has no locks.
bool wait_for_lock(int descriptor, int kind, const std::string& path) {
  const Stopwatch watch;
  for (int pause = 1; flock(descriptor, kind | LOCK_NB) != 0; pause = std::min(2 * pause, 64)) {
    if (errno != EWOULDBLOCK && errno != EINTR) return false;
    if (watch.seconds() > kLockPatienceSeconds) {
      fail(TENON_ERROR_FAILED, "another process has kept ", path, " locked for ",
           kLockPatienceSeconds, " seconds; it may be suspended");
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(pause));
  }
  return true;
}

}  // namespace

std::string local_lock_option(const std::string& file, const std::string& mount_table) {
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> mounts(setmntent(mount_table.c_str(), "re"),
                                                               endmntent);
  std::string found;
  size_t longest = 0;
  mntent mount{};
  std::array<char, 8192> line{};
  while (mounts && getmntent_r(mounts.get(), &mount, line.data(), line.size()) != nullptr) {
    std::string folder = mount.mnt_dir;
    if (!folder.ends_with('/')) folder += '/';
    if (folder.size() < longest || !file.starts_with(folder)) continue;
    longest = folder.size();
    found.clear();
    for (const char* option : {"local_lock=all", "local_lock=flock", "nolock", "localflock"}) {
      if (hasmntopt(&mount, option) != nullptr) found = option;
    }
  }
  return found;
}

SharedFile::SharedFile(std::string path, Access access) : path_(std::move(path)) {
  const bool writes = access != Access::kRead;
  const int flags = (writes ? O_RDWR : O_RDONLY) | O_CLOEXEC | O_NONBLOCK |
                    (access == Access::kCreateOrExtend ? O_CREAT : 0);
  const int descriptor = open(path_.c_str(), flags, DEFFILEMODE);
  if (descriptor < 0) {
    fail(TENON_ERROR_INPUT, writes ? "cannot write " : "cannot read ", path_, ": ", errno_text());
  }
  file_.reset(fdopen(descriptor, writes ? "r+" : "r"));
  if (!file_) throw std::bad_alloc();
  if (!wait_for_lock(descriptor, writes ? LOCK_EX : LOCK_SH, path_) && writes) {
    fail(TENON_ERROR_INPUT, "cannot lock ", path_, ": ", errno_text(), kLockAdvice);
  }
  struct stat facts{};
  require(fstat(descriptor, &facts) == 0 && S_ISREG(facts.st_mode), path_, " is not a plain file");
  size_ = facts.st_size;
  if (!writes) return;
  const std::string option =
      local_lock_option(std::filesystem::canonical(path_), "/proc/self/mounts");
  require(option.empty(), "cannot lock ", path_, ": its file system is mounted with ", option,
          kLockAdvice);
}

std::string SharedFile::read_from(uint64_t offset) const {
  std::string bytes(size_ - std::min(offset, size_), '\0');
  for (size_t done = 0; done < bytes.size();) {
    const ssize_t count = pread(fileno(file_.get()), &bytes[done], bytes.size() - done,
                                static_cast<off_t>(offset + done));
    if (count <= 0) {
      fail(TENON_ERROR_FAILED, "cannot read ", path_, ": ",
           count == 0 ? "it ends too soon" : errno_text());
    }
    done += count;
  }
  return bytes;
}

void SharedFile::write_from(uint64_t offset, std::string_view bytes) {
  const int descriptor = fileno(file_.get());
  const auto expect_success = [&](bool succeeded) {
    if (!succeeded) fail(TENON_ERROR_FAILED, "cannot write ", path_, ": ", errno_text());
  };
  if (size_ > offset) expect_success(ftruncate(descriptor, static_cast<off_t>(offset)) == 0);
  for (size_ = offset; !bytes.empty();) {
    const ssize_t count = pwrite(descriptor, bytes.data(), bytes.size(), static_cast<off_t>(size_));
    expect_success(count > 0);
    size_ += count;
    bytes.remove_prefix(count);
  }
  expect_success(fsync(descriptor) == 0);
  if (offset == 0) sync_folder(std::filesystem::canonical(path_).parent_path());
}

}  // namespace tenon::files
