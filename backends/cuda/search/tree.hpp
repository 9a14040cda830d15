// A tree of bounding boxes, for rows of few columns. The rows are sorted along a Z-curve, and each
// node has 32 children, so a warp looks at them all at once.
#pragma once

#include "search/exact.hpp"

namespace tenon::cuda {

class Tree {
 public:
  static constexpr int kMostColumns = 8;
  static int64_t row_bytes(int64_t columns) { return 9 * columns + 24; }

  Tree(Queue& queue, const Rows& rows);

  // Its base must be the tree's rows, as one set.
  void search(const Queue& queue, const Search& search) const;

  static constexpr int kMostLevels = 7;
  struct View {
    const int32_t* order;
    const double* values;  // [groups of 32 rows, columns, 32]
    // Level 0 has a box for each group of rows. Each is [groups of 32 boxes, columns + 1, 2, 32],
    // where the added column has a box's first row.
    double* boxes[kMostLevels];
    int top;
  };

 private:
  Array<int32_t> order_;
  Array<double> numbers_;
  View view_{};
};

}  // namespace tenon::cuda
