// The rows at which centroids start. Both functions give [sets, clusters].
#pragma once

#include "restarts.hpp"

namespace tenon::clustering {

// None is taken twice, and heavier ones are likelier.
std::vector<int32_t> random_rows(const Fit& fit, int64_t sets, Random& random);

// Greedy k-means++.
std::vector<int32_t> spread_rows(const Fit& fit, int64_t sets, Random& random);

}  // namespace tenon::clustering
