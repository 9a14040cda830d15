#include "tables/records.hpp"

#include <algorithm>

#include "tables/cells.hpp"
#include "tables/layout.hpp"
#include "text/text_file.hpp"

namespace tenon::data {

void Records::take() {
  line_ = next_line_;
  const std::string_view start = rest_;
  if (by_line_) {
    std::string_view line = take_line(rest_);
    separator_ = own_separator(line);
    problem_ = take_record(line, separator_, fields_, quotes_);
  } else {
    problem_ = take_record(rest_, separator_, fields_, quotes_, keeps_spaces_);
  }
  if (problem_ != nullptr) {
    rest_ = start;
    take_line(rest_);
  }
  next_line_ += std::ranges::count(start.substr(0, start.size() - rest_.size()), '\n');
}

bool Records::next() {
  while (!rest_.empty()) {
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
    names[0].erase(0, 1);
  }
  return names;
}

}  // namespace tenon::data
