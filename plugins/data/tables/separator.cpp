#include "tables/separator.hpp"

#include <algorithm>
#include <map>

#include "tables/cells.hpp"

namespace tenon::data {
namespace {

// Of very long records, a few are enough.
constexpr size_t kSampledBytes = 1 << 20;

int64_t count_values(const auto& fields) { return std::ranges::count_if(fields, is_value); }

// As in "39, Private, 13".
bool pads_with_spaces(std::string_view line) {
  return line.find(", ") != std::string_view::npos || line.find("; ") != std::string_view::npos;
}

}  // namespace

Sample take_sample(std::string_view content, char separator) {
  struct Group {
    Sample sample;
    int64_t rows_with_values = 0;
  };
  std::map<size_t, Group> groups;  // by the number of fields
  Records records({content}, separator, Quotes::kLenient, 1);
  for (int taken = 0; taken < kSampledRecords && records.next();) {
    if (taken > 3 && content.size() - records.start().rest.size() > kSampledBytes) break;
    if (records.is_comment()) continue;
    ++taken;
    if (records.problem() != nullptr) continue;
    const auto is_padded = [](const std::string& field) { return field.ends_with(','); };
    if (separator == ' ' && std::ranges::count_if(records.fields(), is_padded) > 1) continue;
    Group& group = groups[records.field_count()];
    const int64_t values = count_values(records.fields());
    group.rows_with_values += values > 0 ? 1 : 0;
    group.sample.values += values;
    // A title may be wider than the rows.
    if (values > 0 && group.rows_with_values == 1) group.sample.width = 0;
    if (values > 0 || group.rows_with_values == 0) {
      group.sample.width = std::max(group.sample.width, records.fields().size());
    }
    group.sample.rows.push_back(records.fields());
  }
  if (groups.empty()) return {separator};
  Sample& commonest = std::ranges::max_element(groups, {}, [](const auto& entry) {
                        return std::tuple(entry.second.rows_with_values,
                                          entry.second.sample.rows.size(), entry.first);
                      })->second.sample;
  commonest.separator = separator;
  return std::move(commonest);
}

// "1,5;2,5" has two values either way, so commas come last.
Sample choose_separator(std::string_view content) {
  const auto merit = [](const Sample& sample) {
    const bool splits = sample.width > 1 && sample.separator != ' ';
    return std::pair(sample.values, splits ? sample.rows.size() : 0);
  };
  Sample best = take_sample(content, '\t');
  for (const char separator : {';', '|', ' ', ','}) {
    Sample sample = take_sample(content, separator);
    // The numbers within a table's words do not make it one of spaces.
    const bool is_rival = separator == ' ' ? sample.rows.size() >= merit(best).second
                                           : best.separator == ' ' && sample.width > 1 &&
                                                 sample.rows.size() > best.rows.size() + 1;
    const bool is_better = separator == ' ' ? is_rival && merit(sample) > merit(best)
                                            : is_rival || merit(sample) > merit(best);
    // With one column, more values can only come from a title.
    if (is_better && (sample.width > 1 || best.width != 1)) best = std::move(sample);
  }
  return best;
}

char own_separator(std::string_view line) {
  std::string present;
  for (const char separator : {'\t', ';', '|', ' ', ','}) {
    if (separator == ' ' && pads_with_spaces(line)) continue;
    if (line.find(separator) != std::string_view::npos) present += separator;
  }
  if (present.size() < 2) return present.empty() ? ',' : present[0];
  return std::ranges::max(present, {}, [&](char separator) {
    Splitter splitter(separator);
    std::string_view rest = line;
    const int64_t values = splitter.take(rest) == nullptr ? count_values(splitter.fields()) : 0;
    return std::pair(values, separator != ' ' || values > 0);
  });
}

}  // namespace tenon::data
