#include "download/transfer.hpp"

#include <curl/curl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cstdlib>
#include <memory>
#include <optional>

#include "../common/http.hpp"
#include "download/output_file.hpp"

namespace tenon::data {
namespace {

constexpr long kConnectSeconds = 10;
constexpr long kStallSeconds = 30;
constexpr long kMaxRedirects = 30;

// The bundle that conda's libcurl names is in the build environment, which may be gone.
void choose_certificates(CURL* curl) {
  char* built_in = nullptr;
  curl_easy_getinfo(curl, CURLINFO_CAINFO, &built_in);
  for (const char* bundle : std::array<const char*, 5>{
           std::getenv("SSL_CERT_FILE"), built_in, "/etc/ssl/certs/ca-certificates.crt",
           "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem"}) {
    if (bundle != nullptr && access(bundle, R_OK) == 0) {
      curl_easy_setopt(curl, CURLOPT_CAINFO, bundle);
      return;
    }
  }
}

std::string trimmed(std::string_view text) {
  constexpr std::string_view kBlanks = " \t\r\n";
  text = text.substr(0, text.find_last_not_of(kBlanks) + 1);
  return std::string(text.substr(std::min(text.find_first_not_of(kBlanks), text.size())));
}

struct Exchange {
  const HttpRequest& request;
  HttpReply& reply;
  bool has_ended = false;  // at the request's final header

  // False ends the transfer.
  bool take_header(std::string_view line) {
    if (line.starts_with("HTTP/")) reply.headers.clear();
    if (const size_t colon = line.find(':'); colon != std::string_view::npos) {
      std::string name(line.substr(0, colon));
      for (char& c : name) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
      reply.headers[name] = trimmed(line.substr(colon + 1));
    }
    has_ended = trimmed(line).empty() && reply.headers.contains("location") &&
                !request.final_header.empty() && reply.headers.contains(request.final_header);
    return !has_ended;
  }
};

size_t on_header(char* line, size_t, size_t bytes, void* exchange) noexcept {
  return static_cast<Exchange*>(exchange)->take_header({line, bytes}) ? bytes : 0;
}

HttpReply perform(const HttpRequest& request) {
  std::optional<OutputFile> file;
  if (!request.path.empty()) file.emplace(request.path);
  HttpReply reply;
  Exchange exchange{request, reply};
  std::array<char, CURL_ERROR_SIZE> message{};
  const std::unique_ptr<CURL, void (*)(CURL*)> handle(curl_easy_init(), curl_easy_cleanup);
  CURL* curl = handle.get();
  if (curl == nullptr) throw std::runtime_error("cannot start libcurl");
  curl_easy_setopt(curl, CURLOPT_URL, request.url.c_str());
  curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https,file");
  curl_easy_setopt(curl, CURLOPT_FOLLOWLOCATION, 1L);
  curl_easy_setopt(curl, CURLOPT_MAXREDIRS, kMaxRedirects);
  curl_easy_setopt(curl, CURLOPT_FAILONERROR, 1L);
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_USERAGENT, "tenon");
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, kConnectSeconds);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1000L);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, kStallSeconds);
  curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, message.data());
  curl_easy_setopt(curl, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
  curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, on_header);
  curl_easy_setopt(curl, CURLOPT_HEADERDATA, &exchange);
  if (file) {
    curl_easy_setopt(curl, CURLOPT_MAXFILESIZE_LARGE, static_cast<curl_off_t>(request.max_bytes));
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, file->get());
  } else {
    curl_easy_setopt(curl, CURLOPT_NOBODY, 1L);
  }
  // libcurl keeps a header of this name from all but the first scheme, host and port.
  const std::string authorization = "Authorization: Bearer " + request.token;
  const std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers(
      request.token.empty() ? nullptr : curl_slist_append(nullptr, authorization.c_str()),
      curl_slist_free_all);
  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers.get());
  choose_certificates(curl);
  const CURLcode result = curl_easy_perform(curl);
  if (file) file->sync();
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &reply.status);
  if (result != CURLE_OK && !exchange.has_ended) {
    reply.failure = message[0] != '\0' ? message.data() : curl_easy_strerror(result);
  }
  return reply;
}

}  // namespace

void save_url(const std::string& url, const std::string& path, std::uint64_t max_bytes) {
  const HttpReply reply = perform({url, path, max_bytes});
  if (!reply.failure.empty()) throw MirrorError(reply.failure);
}

}  // namespace tenon::data

void tenon_download_url(const tenon::HttpRequest& request, tenon::HttpReply& reply) {
  reply = tenon::data::perform(request);
}
