#include "base/lock.hpp"

#include <sys/file.h>

#include <cerrno>
#include <system_error>

#include "tenon/base.hpp"

namespace tenon::files {

OpenFile try_lock(const std::string& path) {
  // NFS passes flock on to the server as a lock for writing, which needs a file open for that.
  OpenFile file(std::fopen(path.c_str(), "ae"));
  if (file && flock(fileno(file.get()), LOCK_EX | LOCK_NB) == 0) return file;
  const int error = errno;
  if (error == EWOULDBLOCK) return nullptr;
  const std::string fault =
      text("cannot lock ", path, ": ", std::generic_category().message(error));
  // These come from NFS without its lock service, from Lustre mounted with noflock, and from Cray's
  // DVS, which passes on the kernel's own ENOTSUPP.
  constexpr int kKernelNotSupported = 524;
  require(file && (error == ENOLCK || error == ENOSYS || error == EOPNOTSUPP ||
                   error == kKernelNotSupported),
          fault);
  host->log(TENON_LOG_WARNING,
            text(fault, "; nothing keeps a second process out of that folder").c_str());
  return file;
}

}  // namespace tenon::files
