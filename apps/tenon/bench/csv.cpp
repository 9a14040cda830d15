#include "bench/csv.hpp"

#include <fmt/ranges.h>

#include <charconv>
#include <cmath>

namespace tenon::app {
namespace {

std::string field(const Json& value) {
  if (value.is_string()) return csv_text(value);
  return value.is_null() ? "" : value.dump();
}

bool is_negative_number(const std::string& content) {
  double number = 0;
  const char* end = content.data() + content.size();
  const auto parsed = std::from_chars(content.data(), end, number);
  return parsed.ec == std::errc() && parsed.ptr == end && std::isfinite(number);
}

}  // namespace

std::string csv_text(std::string content) {
  // A spreadsheet would take it for a formula, unless it is a number.
  if (content.find_first_of("=+-@\t\r") == 0 && !is_negative_number(content))
    content.insert(0, "'");
  if (content.find_first_of(",;\"\t\r\n") == std::string::npos) return content;
  std::string quoted = "\"";
  for (const char c : content) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + '"';
}

std::string csv_row(const Words& keys, const Json& result) {
  Words fields;
  for (const std::string& key : keys) fields.push_back(field(result.value(key, Json())));
  return fmt::format("{}", fmt::join(fields, ","));
}

}  // namespace tenon::app
