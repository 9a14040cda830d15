// Keys by direct differences, for a block of queries at once. Each query has a vector lane.
#pragma once

#include "search/rows.hpp"

namespace tenon::cpu {

template <class Real>
class QueryBlock {
 public:
  static constexpr int64_t kMost = 64;

  explicit QueryBlock(const Rows& queries);

  void load(const RowList& list, Range range);
  // With `count` rows, [count, columns]. Writes [count, kMost].
  void keys(const Real* rows, int64_t count, Real* keys) const;

 private:
  Rows queries_;
  int64_t loaded_ = 0;
  int64_t panel_;
  std::vector<double> staged_;
  std::vector<Real> panels_;  // each is [columns, panel_]
};

// For each of `lanes` queries: lowers `least` to the least of `keys` [count, kMost], and notes that
// row's number, counted from `first`. Of equal ones the earliest stays.
void keep_least(const double* keys, int64_t count, int64_t lanes, int64_t first, double* least,
                double* rows);

}  // namespace tenon::cpu
