#include "hub/settings.hpp"

#include <strings.h>

#include <fstream>

#include "../common/environment.hpp"

namespace tenon::pretrained {
namespace {

bool is_switched_on(const char* name) {
  const std::string value = environment(name);
  return std::ranges::any_of(std::initializer_list{"1", "on", "yes", "true"},
                             [&](const char* on) { return strcasecmp(value.c_str(), on) == 0; });
}

// Empty if it is not set.
std::filesystem::path path_variable(const char* name) {
  const std::string value = environment(name);
  return value == "~" || value.starts_with("~/") ? environment("HOME") + value.substr(1) : value;
}

std::filesystem::path hub_home() {
  const std::filesystem::path home = path_variable("HF_HOME");
  return home.empty() ? user_cache("models") / "huggingface" : home;
}

}  // namespace

std::filesystem::path hub_cache_root() {
  std::filesystem::path root = path_variable("HF_HUB_CACHE");
  if (root.empty()) root = path_variable("HUGGINGFACE_HUB_CACHE");
  return std::filesystem::absolute(root.empty() ? hub_home() / "hub" : root);
}

std::string hub_endpoint() {
  std::string endpoint = environment("HF_ENDPOINT");
  endpoint.resize(endpoint.find_last_not_of('/') + 1);
  return endpoint.empty() ? "https://huggingface.co" : endpoint;
}

std::string hub_token() {
  if (is_switched_on("HF_HUB_DISABLE_IMPLICIT_TOKEN")) return "";
  std::string token = environment("HF_TOKEN");
  if (token.empty()) token = environment("HUGGING_FACE_HUB_TOKEN");
  if (token.empty()) {
    const std::filesystem::path file = path_variable("HF_TOKEN_PATH");
    std::ifstream(file.empty() ? hub_home() / "token" : file) >> token;
  }
  // A line break would start another header.
  std::erase_if(token, [](unsigned char c) { return c <= ' '; });
  return token;
}

const char* offline_variable() {
  if (is_offline()) return "TENON_OFFLINE";
  for (const char* name : {"HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"}) {
    if (is_switched_on(name)) return name;
  }
  return nullptr;
}

}  // namespace tenon::pretrained
