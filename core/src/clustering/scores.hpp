// How well clusters agree with classes.
#pragma once

#include <span>

#include "tenon/ops.hpp"

namespace tenon::clustering {

void check_table_size(int64_t cluster_count, int64_t class_count);

// Counts the rows of each cluster and class, as I32 [clusters, classes]. Both inputs are I32 [N],
// and a row with -1 in either is left out.
Value contingency(Value labels, Value classes, int64_t cluster_count, int64_t class_count);

struct Scores {
  double accuracy;  // under the best one-to-one matching of clusters with classes
  double nmi;       // over the mean of the two entropies
  double ari;
};

Scores score(std::span<const int32_t> table, int64_t class_count);

}  // namespace tenon::clustering
