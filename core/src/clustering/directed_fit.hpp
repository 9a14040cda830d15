// Lends a clusterer's `fit` the calls of tenon_fit.
#pragma once

#include "clustering/passes.hpp"
#include "recipe/job.hpp"

namespace tenon::clustering {

struct Fitted {
  Centroids centroids;  // one set of F64, the same on all ranks
  int64_t iterations = 0;
  bool converged = true;
};

// `start` is empty, or the first centroids. `is_shared` if ranks divide the rows.
Fitted run_directed_fit(search::Engine& engine, Passes& passes,
                        const recipe::UseOf<tenon_clusterer>& use, int64_t seed,
                        std::span<const double> start, bool is_shared);

}  // namespace tenon::clustering
