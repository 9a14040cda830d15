#include "tables/records.hpp"

#include <algorithm>

#include "tables/cells.hpp"
#include "tables/separator.hpp"
#include "text/text_file.hpp"

namespace tenon::data {

void Records::take() {
  start_ = end_;
  std::string_view after_line = start_.rest;
  std::string_view line = take_line(after_line);
  if (by_line_) separator_ = own_separator(line);
  Splitter splitter(separator_, quotes_, width_);
  problem_ = splitter.take(by_line_ ? line : end_.rest);
  if (by_line_ || problem_ != nullptr) end_.rest = after_line;
  end_.line += std::count(start_.rest.begin(), end_.rest.begin(), '\n');
  fields_.clear();
  for (const std::string_view field : splitter.fields()) fields_.emplace_back(trim(field));
  field_count_ = fields_.size();
  while (!fields_.empty() && fields_.back().empty()) fields_.pop_back();
  if (fields_.empty() && problem_ != nullptr) fields_.emplace_back();
}

bool Records::next() {
  while (!end_.rest.empty()) {
    take();
    if (!fields_.empty()) return true;
  }
  return false;
}

bool Records::is_comment() const {
  const std::string& first = fields_[0];
  if (!first.starts_with('#')) return false;
  if (first == "#" || first[1] == ' ') return true;
  return !first.starts_with("#N/A") && first.find_first_of("!?#", 1) == std::string::npos &&
         std::ranges::none_of(fields_, is_value);
}

Fields without_comment_mark(const Records& records) {
  Fields names = records.fields();
  if (!records.is_comment()) return names;
  if (records.separator() == ' ' && names[0] == "#") {
    names.erase(names.begin());
  } else {
    names[0] = std::string(trim(std::string_view(names[0]).substr(1)));
  }
  return names;
}

}  // namespace tenon::data
