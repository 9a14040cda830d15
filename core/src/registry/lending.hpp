// Texts and bytes as they pass to and from a plugin.
#pragma once

#include "base/abi.hpp"

namespace tenon {

inline std::vector<const char*> lent_texts(const std::vector<std::string>& texts) {
  std::vector<const char*> pointers(texts.size());
  std::ranges::transform(texts, pointers.begin(), [](const auto& one) { return one.c_str(); });
  return pointers;
}

inline std::string_view lent_bytes(const void* bytes, size_t count) {
  require(bytes != nullptr || count == 0, "the bytes are null");
  return count == 0 ? "" : std::string_view(static_cast<const char*>(bytes), count);
}

}  // namespace tenon
