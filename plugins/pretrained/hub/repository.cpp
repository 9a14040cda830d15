#include "hub/repository.hpp"

#include <fmt/format.h>

#include <boost/uuid/detail/sha1.hpp>

#include "../common/modules.hpp"
#include "../common/sha256.hpp"
#include "file_names.hpp"
#include "hub/names.hpp"
#include "hub/settings.hpp"

namespace tenon::pretrained {
namespace {

constexpr int kDownloadTries = 3;
constexpr uint64_t kReportedBytes = 1'000'000;
// The hub sends a large file from another host, and describes it in the redirect.
constexpr const char* kLinkedHash = "x-linked-etag";

class GitBlobHash {
 public:
  explicit GitBlobHash(uint64_t bytes) { add(text("blob ", bytes) + '\0'); }

  void add(std::string_view bytes) { state_.process_bytes(bytes.data(), bytes.size()); }

  std::string finish() {
    boost::uuids::detail::sha1::digest_type digest;
    state_.get_digest(digest);
    std::string hex;
    for (const auto word : digest) hex += fmt::format("{:0{}x}", word, 2 * sizeof(word));
    return hex;
  }

 private:
  boost::uuids::detail::sha1 state_;
};

std::string hash_in(const HttpReply& reply) {
  std::string tag = reply.header(reply.headers.contains(kLinkedHash) ? kLinkedHash : "etag");
  if (tag.starts_with("W/")) tag.erase(0, 2);
  std::erase(tag, '"');
  return tag;
}

// A mirror may give no error code.
bool lacks_file(const HttpReply& reply) {
  const std::string code = reply.header("x-error-code");
  return reply.status == 404 && (code.empty() || code == "EntryNotFound");
}

}  // namespace

Repository::Repository(std::string model) : model_(std::move(model)), endpoint_(hub_endpoint()) {}

std::string Repository::url_of(const std::string& revision, const std::string& name) const {
  std::string escaped;
  for (const char c : revision) escaped += c == '/' ? "%2F" : std::string(1, c);
  return text(endpoint_, "/", model_, "/resolve/", escaped, "/", name);
}

HttpReply Repository::send(HttpRequest request) const {
  void* function =
      module_function("libtenon_download.so", "tenon_download_url", "download " + model_);
  request.token = hub_token();
  HttpReply reply;
  reinterpret_cast<decltype(&tenon_download_url)>(function)(request, reply);
  return reply;
}

HttpReply Repository::head(const std::string& revision, const std::string& name) const {
  return send({.url = url_of(revision, name), .final_header = kLinkedHash});
}

void Repository::refuse(const HttpReply& reply, const std::string& revision,
                        const std::string& name) const {
  const std::string code = reply.header("x-error-code");
  require(code != "RevisionNotFound", model_, " has no revision '", revision, "' at ", endpoint_);
  require(code != "EntryNotFound", model_, " has no ", name, " at ", endpoint_);
  if (code == "GatedRepo") {
    throw HubUnavailable(TENON_ERROR_INPUT, text("it is gated: accept its terms at ", endpoint_,
                                                 "/", model_, ", and set HF_TOKEN"));
  }
  if (reply.status == 401 || reply.status == 403 || reply.status == 404) {
    throw HubUnavailable(TENON_ERROR_INPUT,
                         text(url_of(revision, name), " gives status ", reply.status,
                              ". Check the name, and for a private model HF_TOKEN"));
  }
  throw HubUnavailable(TENON_ERROR_NETWORK, text(url_of(revision, name), ": ", reply.failure));
}

std::string Repository::resolve(const std::string& reference) const {
  const HttpReply reply = head(reference, kConfigFile);
  if (!reply.failure.empty()) refuse(reply, reference, kConfigFile);
  std::string commit = reply.header("x-repo-commit");
  if (is_commit(commit)) return commit;
  throw HubUnavailable(TENON_ERROR_NETWORK,
                       text(endpoint_, " names no commit in its reply, so it is not a hub"));
}

std::optional<RemoteFile> Repository::find(const std::string& commit,
                                           const std::string& name) const {
  const HttpReply reply = head(commit, name);
  if (lacks_file(reply) && name != kConfigFile) return std::nullopt;
  if (!reply.failure.empty()) refuse(reply, commit, name);
  const std::string hash = hash_in(reply);
  if (!is_hex(hash, 40) && !is_hex(hash, 64)) {
    throw HubUnavailable(TENON_ERROR_NETWORK,
                         text(url_of(commit, name), " comes without a hash to verify it by"));
  }
  const std::string bytes =
      reply.header(reply.headers.contains("location") ? "x-linked-size" : "content-length");
  return RemoteFile{name, commit, hash, std::strtoull(bytes.c_str(), nullptr, 10)};
}

void Repository::download(const RemoteFile& file, const std::string& path,
                          uint64_t max_bytes) const {
  const std::string url = url_of(file.commit, file.name);
  require(file.bytes <= max_bytes, url, " is over the limit of ", max_bytes, " bytes");
  if (file.bytes >= kReportedBytes) {
    const std::string line =
        fmt::format("Downloading {} of {} ({:.0f} MB)", file.name, model_, file.bytes / 1e6);
    host->log(TENON_LOG_INFO, line.c_str());
  }
  for (int tries = 1;; ++tries) {
    const HttpReply reply = send({url, path, file.bytes > 0 ? file.bytes : max_bytes});
    if (reply.failure.empty()) break;
    if (tries == kDownloadTries || reply.status / 100 == 4) refuse(reply, file.commit, file.name);
    host->log(TENON_LOG_INFO, text("Trying ", file.name, " again: ", reply.failure).c_str());
  }
  const std::string hash = is_hex(file.hash, 64)
                               ? hash_file(path, Sha256())
                               : hash_file(path, GitBlobHash(std::filesystem::file_size(path)));
  if (hash != file.hash) {
    fail(TENON_ERROR_NETWORK, "wrong checksum: ", url, " has the hash ", hash, ", not ", file.hash);
  }
}

}  // namespace tenon::pretrained
