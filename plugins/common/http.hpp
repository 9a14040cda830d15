// Single requests, which the module libtenon_download.so makes for any shipped plugin.
#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace tenon {

struct HttpRequest {
  std::string url;
  // Where the body goes. Without a path, it is a HEAD request.
  std::string path{};
  std::uint64_t max_bytes = 0;
  // A bearer token. A redirect to another scheme, host or port does not get it.
  std::string token{};
  // A redirect that has this header, in lower case, is the reply to a HEAD request.
  std::string final_header{};
};

struct HttpReply {
  long status = 0;                             // 0 if no server answered
  std::map<std::string, std::string> headers;  // of the last response, by names in lower case
  std::string failure;                         // empty after a success

  std::string header(const std::string& name) const {
    const auto found = headers.find(name);
    return found != headers.end() ? found->second : "";
  }
};

}  // namespace tenon

// It throws only for a local failure, such as a full disk.
extern "C" __attribute__((visibility("default"))) void tenon_download_url(
    const tenon::HttpRequest& request, tenon::HttpReply& reply);
