// Rows that belong together, such as one person's.
#pragma once

#include "data/column.hpp"

namespace tenon {

// The column in which a source or a program gives each row's id, as whole numbers of any shape.
constexpr const char* kUnitIds = "unit_ids";

// A split's rows by their ids. Units are numbered in the order in which they first appear.
//
// The ids a, b, a, c give `starts` {0, 2, 3, 4} and `rows` {0, 2, 1, 3}.
struct Units {
  // What the shares of one unit's rows add up to.
  static constexpr int64_t kWhole = 1 << 12;

  explicit Units(const Column& ids);

  int64_t count() const { return std::ssize(starts) - 1; }
  std::span<const int32_t> rows_of(int64_t unit) const {
    return {rows.begin() + starts[unit], rows.begin() + starts[unit + 1]};
  }
  // By row, from one flag for each unit.
  std::vector<bool> spread(const std::vector<bool>& by_unit) const;
  // By row. Those of a unit are as equal as whole numbers can be.
  std::vector<int32_t> shares() const;

  std::vector<int32_t> starts;  // in `rows`, and then its end
  std::vector<int32_t> rows;    // unit after unit
};

}  // namespace tenon
