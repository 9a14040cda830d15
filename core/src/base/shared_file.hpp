// A file that processes on several machines read and extend in turn.
#pragma once

#include "base/file.hpp"

namespace tenon::files {

enum class Access : uint8_t { kRead, kExtend, kCreateOrExtend };

// The option of NFS or Lustre that keeps this file's locks within one machine; empty if there is
// none. The path is canonical.
std::string local_lock_option(const std::string& file, const std::string& mount_table);

// Holds a lock on the file itself, which makes NFS show what other machines wrote. The file is
// never replaced, so it keeps its owner, its permissions and its links.
class SharedFile {
 public:
  // Waits for the lock. Writing is refused where a lock would not keep other machines out.
  SharedFile(std::string path, Access access);

  uint64_t size() const { return size_; }
  // Empty past the end.
  std::string read_from(uint64_t offset) const;
  // Drops whatever follows the offset, writes there, and waits for the disk.
  void write_from(uint64_t offset, std::string_view bytes);

 private:
  std::string path_;
  OpenFile file_;
  uint64_t size_ = 0;
};

}  // namespace tenon::files
