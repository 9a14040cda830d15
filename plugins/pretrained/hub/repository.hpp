// One model on the hub's server.
#pragma once

#include <optional>
#include <string>

#include "../common/http.hpp"
#include "tenon/base.hpp"

namespace tenon::pretrained {

// The hub does not answer, or will not show the model. The cache may still serve.
struct HubUnavailable : Error {
  using Error::Error;
};

struct RemoteFile {
  std::string name;
  std::string commit;
  std::string hash;  // its SHA-256, or for a small file its Git object's SHA-1
  uint64_t bytes;    // 0 if the hub does not say
};

class Repository {
 public:
  explicit Repository(std::string model);

  // The commit that a branch or a tag names now.
  std::string resolve(const std::string& reference) const;
  // Null if the commit has no such file. It downloads nothing.
  std::optional<RemoteFile> find(const std::string& commit, const std::string& name) const;
  // Fails unless the content has the file's hash.
  void download(const RemoteFile& file, const std::string& path, uint64_t max_bytes) const;

 private:
  std::string url_of(const std::string& revision, const std::string& name) const;
  HttpReply head(const std::string& revision, const std::string& name) const;
  HttpReply send(HttpRequest request) const;
  [[noreturn]] void refuse(const HttpReply& reply, const std::string& revision,
                           const std::string& name) const;

  std::string model_;
  std::string endpoint_;
};

}  // namespace tenon::pretrained
