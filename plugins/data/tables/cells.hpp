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

// A number, or a mark for a missing one.
bool is_value(std::string_view cell);

// The spelling by which labels are compared: one for each number, and else as fold_name.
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
