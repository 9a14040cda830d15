#include "data/units.hpp"

#include <numeric>
#include <unordered_map>

namespace tenon {

Units::Units(const Column& ids) : starts{0}, rows(ids.rows()) {
  const size_t width = ids.row_bytes();
  std::string bytes(ids.bytes(), 0);
  ids.read(0, ids.rows(), bytes.data());
  std::unordered_map<std::string_view, int32_t> numbers;
  std::vector<int32_t> unit_of(rows.size());
  for (size_t row = 0; row < rows.size(); ++row) {
    const auto [entry, is_new] =
        numbers.try_emplace(std::string_view(bytes).substr(row * width, width), numbers.size());
    if (is_new) starts.push_back(0);
    unit_of[row] = entry->second;
    ++starts[entry->second + 1];
  }
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  std::vector<int32_t> next = starts;
  for (int32_t row = 0; row < std::ssize(rows); ++row) rows[next[unit_of[row]]++] = row;
}

std::vector<bool> Units::spread(const std::vector<bool>& by_unit) const {
  std::vector<bool> by_row(rows.size());
  for (int64_t unit = 0; unit < count(); ++unit) {
    for (const int32_t row : rows_of(unit)) by_row[row] = by_unit[unit];
  }
  return by_row;
}

std::vector<int32_t> Units::shares() const {
  std::vector<int32_t> by_row(rows.size());
  for (int64_t unit = 0; unit < count(); ++unit) {
    const std::span own = rows_of(unit);
    const int64_t size = std::ssize(own);
    for (int64_t i = 0; i < size; ++i) {
      by_row[own[i]] = static_cast<int32_t>((i + 1) * kWhole / size - i * kWhole / size);
    }
  }
  return by_row;
}

}  // namespace tenon
