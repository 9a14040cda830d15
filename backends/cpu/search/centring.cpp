// A centre and a unit that a few outliers do not move: the mean of the rows that lie near one of
// median length, and their median distance from it.
#include "search/rounded.hpp"

namespace tenon::cpu {
namespace {

// Its place.
int64_t median_of(const std::vector<double>& values) {
  std::vector<double> sorted = values;
  const auto middle = sorted.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(sorted, middle);
  return std::ranges::find(values, *middle) - values.begin();
}

}  // namespace

Centring::Centring(const Rows& rows) : centre(rows.columns) {
  const int64_t count = std::min<int64_t>(rows.count, bounds::kCentringRows);
  const auto row_at = [&](int64_t i) { return i * rows.count / count; };
  std::vector<double> squares(count);
  for (int64_t i = 0; i < count; ++i) squares[i] = squared_length(rows, row_at(i));
  if (!rows.is_inner_product()) {
    const int64_t pivot = row_at(median_of(squares));
    read_rows(rows, {pivot, pivot + 1}, centre.data());
    for (int64_t i = 0; i < count; ++i) squares[i] = key_of(centre.data(), rows, row_at(i));
  }
  const double usual = squares[median_of(squares)];
  unit = bounds::unit_of(usual > 0 ? usual : std::ranges::max(squares));
  if (rows.is_inner_product()) return;
  std::vector<double> sums(rows.columns + TENON_SUM_TOTALS);
  for (int64_t i = 0; i < count; ++i) {
    if (squares[i] <= bounds::kCentringReach * usual) add_row(rows, row_at(i), 1, sums.data());
  }
  for (int64_t k = 0; k < rows.columns; ++k) centre[k] = sums[k] / sums[rows.columns];
}

}  // namespace tenon::cpu
