// Reading and writing files, with errors that name the file and the cause.
#pragma once

#include <cstdint>
#include <cstdio>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace tenon::files {

bool exists(const std::string& path);
// Whether both paths lead to one existing file.
bool is_same(const std::string& first, const std::string& second);
// Names without the folder, in no order; none if there is no such folder.
std::vector<std::string> list_folder(const std::string& folder);
// At most `limit` bytes. It also reads pipes.
std::string read_start(const std::string& path, size_t limit);

struct CloseFile {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using OpenFile = std::unique_ptr<std::FILE, CloseFile>;

// A regular file, open for reading.
class InputFile {
 public:
  explicit InputFile(std::string path);

  const std::string& path() const { return path_; }
  uint64_t size() const { return size_; }
  std::string read(uint64_t offset, size_t bytes) const;

 private:
  std::string path_;
  uint64_t size_ = 0;
  OpenFile file_;
};

// A regular file's bytes, which are read as they are touched.
class MappedFile {
 public:
  explicit MappedFile(const std::string& path);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  std::string_view bytes() const { return {static_cast<const char*>(memory_), size_}; }

 private:
  void* memory_ = nullptr;
  size_t size_;
};

// Makes the folder of `path` if need be, and proves that a file can be written there.
void prepare_output(const std::string& path);

enum class Readers : uint8_t { kByUmask, kOwnerOnly };

// Readers see the old file or the whole new one. Without `replace`, a file that is there already
// stays, and the error says where the new one was left.
void write_atomically(const std::string& path, const std::vector<std::string_view>& parts,
                      bool replace, Readers readers = Readers::kByUmask);
// Takes away all access but the owner's.
void restrict_to_owner(const std::string& path);
// A new name under which to write `path`, and whether `found` is such a name for `name`.
std::string temporary_beside(const std::string& path);
bool is_temporary_of(std::string_view found, std::string_view name);

// Adds all of `bytes` or, if it fails, none. It does not wait for the disk.
void append(const std::string& path, std::string_view bytes);

// Makes the folder's latest renames and removals outlast a power cut.
void sync_folder(const std::string& folder);

// A file that is not there is no failure.
void remove(const std::string& path);

}  // namespace tenon::files
