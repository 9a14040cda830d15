// Checks of the texts that become parts of paths and URLs.
#pragma once

#include <string_view>

namespace tenon::pretrained {

// A relative path that stays below its folder, and needs no escaping in a URL.
bool is_plain_path(std::string_view path);
bool is_hex(std::string_view text, size_t digits);
inline bool is_commit(std::string_view revision) { return is_hex(revision, 40); }

}  // namespace tenon::pretrained
