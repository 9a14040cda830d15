// One model's files in the hub's cache, which huggingface_hub shares:
//
//   models--OWNER--NAME/blobs/HASH              a file's content
//   models--OWNER--NAME/snapshots/COMMIT/FILE   a relative link to a blob
//   models--OWNER--NAME/.no_exist/COMMIT/FILE   says that the commit has no such file
//   models--OWNER--NAME/refs/BRANCH             holds a commit
//   .locks/models--OWNER--NAME/HASH.lock        is held while that blob is written
//
// All names that it is given must be plain paths.
#pragma once

#include <filesystem>
#include <functional>
#include <string>

namespace tenon::pretrained {

class HubCache {
 public:
  explicit HubCache(const std::string& model);

  const std::filesystem::path& root() const { return root_; }
  std::filesystem::path snapshot(const std::string& commit) const;

  // Empty if it is not known.
  std::string commit_of(const std::string& reference) const;
  bool has(const std::string& commit, const std::string& file) const;
  bool is_absent(const std::string& commit, const std::string& file) const;

  // A cache that cannot be written is no error for these two.
  void set_commit(const std::string& reference, const std::string& commit) const;
  void set_absent(const std::string& commit, const std::string& file) const;
  // Unless the blob is there, `write` makes it at a temporary path, or throws.
  void add(const std::string& commit, const std::string& file, const std::string& hash,
           const std::function<void(const std::string& path)>& write) const;

 private:
  std::filesystem::path root_;
  std::filesystem::path folder_;
  std::filesystem::path locks_;
};

}  // namespace tenon::pretrained
