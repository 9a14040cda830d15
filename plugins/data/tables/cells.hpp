// What the text in a table's cell stands for.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace tenon::data {

// With a decimal point or a decimal comma. It may be infinite or NaN.
std::optional<double> read_number(std::string_view cell);

// Whether it is how some program writes that there is no value, such as NA. An empty cell is not.
bool marks_missing(std::string_view cell);

// As marks_missing, but an empty cell and NaN are, and "none" and "-" may be categories.
bool lacks_category(std::string_view cell);

// "true" or "false", in any letter case.
std::optional<bool> read_boolean(std::string_view cell);

// The days since 1970 of an ISO 8601 date, perhaps with a time and a zone. It has no white space
// around it. A time without a zone counts as UTC.
std::optional<double> read_date(std::string_view cell);

// A number, a boolean or a date, or a mark for a missing one.
bool is_value(std::string_view cell);

// The spelling by which labels are compared: one for each number, and else as fold_name in NFC.
std::string label_key(std::string_view cell);

// Numbers labels in the order in which they appear.
class ClassNumbers {
 public:
  // Letter case and the spelling of a number make no difference.
  int32_t of_cell(std::string_view cell);
  int32_t of_bytes(std::string bytes);
  // Warns if just one or two cells have a label of their own.
  void warn_of_misspellings(const std::string& path) const;

 private:
  std::unordered_map<std::string, int32_t> numbers_;
  std::vector<int64_t> sizes_;
};

}  // namespace tenon::data
