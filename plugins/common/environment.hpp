// The environment variables that all downloads share.
#pragma once

#include <cstdlib>
#include <filesystem>

#include "tenon/base.hpp"

namespace tenon {

// Empty if it is not set.
inline std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

inline bool is_offline() {
  const std::string offline = environment("TENON_OFFLINE");
  return !offline.empty() && offline != "0";
}

// `content` completes "there is no cache for ...".
inline std::filesystem::path user_cache(const char* content) {
  std::filesystem::path cache = environment("XDG_CACHE_HOME");
  if (cache.is_absolute()) return cache;
  const std::filesystem::path home = environment("HOME");
  require(!home.empty(), "there is no cache for ", content, ": set HOME or XDG_CACHE_HOME");
  return home / ".cache";
}

}  // namespace tenon
