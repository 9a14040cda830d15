// Parsing a user's JSON file, which may be damaged or nest without end.
#pragma once

#include <nlohmann/json.hpp>

#include "tenon/base.hpp"

namespace tenon {

constexpr int kMaxJsonDepth = 64;

// The parser has no such limit. It takes memory for each level, and copying and printing recurse.
inline bool is_shallow_json(std::string_view content) {
  int64_t depth = 0;
  bool in_string = false;
  for (size_t i = 0; i < content.size(); ++i) {
    const char c = content[i];
    if (c == '\\') ++i;
    if (c == '"') in_string = !in_string;
    if (in_string) continue;
    if (c == ']' || c == '}') --depth;
    if ((c == '[' || c == '{') && ++depth > kMaxJsonDepth) return false;
  }
  return true;
}

// Errors start with `subject`, and quote nothing.
inline nlohmann::json parse_json(std::string_view content, const std::string& subject) {
  require(is_shallow_json(content), subject, " may nest at most ", kMaxJsonDepth, " levels deep");
  try {
    return nlohmann::json::parse(content);
  } catch (const nlohmann::json::parse_error& error) {
    const std::string_view before = content.substr(0, error.byte - 1);
    fail(TENON_ERROR_INPUT, subject, " is not JSON: it goes wrong in line ",
         std::ranges::count(before, '\n') + 1, ", at byte ", error.byte);
  } catch (const nlohmann::json::out_of_range&) {
    fail(TENON_ERROR_INPUT, subject, " has a number that is too large");
  }
}

}  // namespace tenon
