// Rows as lengths and directions in 16-bit integers, whose products are exact and twice as quick as
// those of floats. See common/score_bounds.hpp.
#pragma once

#include <memory>

#include "common/score_bounds.hpp"
#include "search/rows.hpp"

namespace tenon::cpu {

// Any centre and unit give the same results. Those of the bulk of the rows leave the fewest doubts.
struct Centring {
  explicit Centring(const Rows& rows);

  std::vector<double> centre;
  double unit = 1;
};

// Rows lie in panels, each [pairs of columns, panel_rows()], so that each has a vector lane.
int64_t panel_rows();
constexpr int64_t kMostPanelRows = 32;

class Rounded {
 public:
  static int64_t row_bytes(int64_t columns) { return 2 * columns + 16; }

  // With room for that many rows.
  Rounded(std::shared_ptr<const Centring> centring, int64_t room);

  // Writes those of the list's rows from the position `first` on, which starts a panel.
  void fill(const Rows& rows, const RowList& list, Range range, int64_t first);

  const std::shared_ptr<const Centring>& centring() const { return centring_; }
  int64_t pairs() const { return pairs_; }
  const int32_t* panel(int64_t first) const { return directions_.get() + first * pairs_; }
  const bounds::Terms* terms() const { return terms_.data(); }
  // How far rounding moved each direction.
  const std::vector<float>& residuals() const { return residuals_; }

 private:
  std::shared_ptr<const Centring> centring_;
  int64_t pairs_;
  std::unique_ptr<int32_t[], void (*)(void*)> directions_;
  std::vector<bounds::Terms> terms_;
  std::vector<float> residuals_;
};

// What the bounds need of a panel of queries. A lane without one has zeros.
struct QueryPanel {
  const int32_t* directions;
  const int32_t* upcoming;  // a panel that is fetched meanwhile
  float scales[kMostPanelRows];
  float errors[kMostPanelRows];
};
QueryPanel query_panel(const Rounded& queries, Range positions, float base_residual);

// The lower bounds of the panel's scores for those positions, as [positions, panel_rows()]. It may
// write three rows more.
void lower_bounds(const QueryPanel& queries, const Rounded& base, Range positions, float* lowers);

// For each lane, the least two of some bounds, and the place of the first.
struct LeastTwo {
  float first[kMostPanelRows];
  float second[kMostPanelRows];
  int32_t place[kMostPanelRows];
};
// A `first_place` of 0 starts afresh.
void keep_least_two(const float* lowers, int64_t count, int32_t first_place, LeastTwo& least);

// For each of `count` rows, a bit for each lane whose bound is at most its bar.
void mark_hits(const float* lowers, int64_t count, const float* bars, uint32_t* hits);

}  // namespace tenon::cpu
