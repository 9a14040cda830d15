#include "text/record.hpp"

#include <algorithm>

#include "text/text_file.hpp"

namespace tenon::data {
namespace {

void skip_padding(std::string_view& rest, char separator) {
  while (rest.starts_with(' ') || (separator != '\t' && rest.starts_with('\t'))) {
    rest.remove_prefix(1);
  }
}

// `rest` starts at the opening quote. False if there is no closing one.
bool take_quoted(std::string_view& rest, std::string& field) {
  while (true) {
    const size_t quote = rest.find('"', 1);
    if (quote == std::string_view::npos) return false;
    field += rest.substr(1, quote - 1);
    rest.remove_prefix(quote + 1);
    if (!rest.starts_with('"')) return true;
    field += '"';
  }
}

bool ends_in_lone_quote(std::string_view field) {
  return trim(field).ends_with('"') && std::ranges::count(field, '"') % 2 == 1;
}

}  // namespace

const char* take_record(std::string_view& rest, char separator, Fields& fields, Quotes quotes,
                        bool keeps_spaces) {
  const auto ends_field = [separator](char c) { return c == separator || c == '\n'; };
  fields.clear();
  for (bool more = true; more;) {
    if (fields.size() == kMaxColumns) return "the row is over the limit of 65,536 fields";
    std::string& field = fields.emplace_back();
    const std::string_view padded = rest;
    skip_padding(rest, separator);
    if (rest.starts_with('"')) {
      if (!take_quoted(rest, field)) return "a quote opens a field, but none closes it";
      if (separator != ' ') skip_padding(rest, separator);
      if (!rest.empty() && !ends_field(rest.front())) {
        return "a quoted field goes on after its closing quote; write a quote within it as \"\"";
      }
    } else {
      if (keeps_spaces) rest = padded;
      field.assign(rest.begin(), std::ranges::find_if(rest, ends_field));
      rest.remove_prefix(field.size());
      if (quotes == Quotes::kStrict && ends_in_lone_quote(field)) {
        return "a field ends in a quote that none opens; put the field in quotes, and write a "
               "quote within it as \"\"";
      }
    }
    more = rest.starts_with(separator);
    if (!rest.empty()) rest.remove_prefix(1);
  }
  while (!fields.empty() && trim(fields.back()).empty()) fields.pop_back();
  return nullptr;
}

}  // namespace tenon::data
