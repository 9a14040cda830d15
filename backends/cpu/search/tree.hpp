// A k-d tree, for rows of few columns. Its leaves all lie at one depth.
#pragma once

#include "search/answers.hpp"

namespace tenon::cpu {

class Tree {
 public:
  static constexpr int64_t kMostColumns = 8;
  static int64_t row_bytes(int64_t columns) { return 12 * columns + 8; }

  Tree(const Rows& rows, ThreadPool& pool);

  // Its base must be the tree's rows, as one set.
  void search(const Search& search) const;

 private:
  static constexpr int64_t kLeaf = 32;

  // Node 1 is the root, and node n has the children 2 n and 2 n + 1.
  Range rows_of(int64_t node) const;
  void split(int64_t node, const std::vector<double>& values);
  double gap(int64_t node, const double* query) const;
  void visit(int64_t node, const double* query, int64_t own, Nearest& nearest) const;

  int64_t count_;
  int64_t columns_;
  int64_t leaves_ = 1;
  std::vector<int32_t> order_;
  std::vector<int32_t> first_rows_;  // by node
  std::vector<double> boxes_;        // for each node and column, the least and the most
  std::vector<double> values_;       // for each leaf, [columns, its rows]
};

}  // namespace tenon::cpu
