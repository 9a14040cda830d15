// What both kinds of k-means share: the host's calls, and running several restarts.
#pragma once

#include <random>
#include <span>

#include "tenon/plugin.hpp"

namespace tenon::clustering {

// The standard fixes this engine's output, but not its distributions'.
using Random = std::mt19937_64;
inline double uniform(Random& random) { return static_cast<double>(random() >> 11) * 0x1p-53; }

// The calls of tenon_fit, which throw.
struct Fit : tenon_fit {
  double weight(int64_t row) const { return weights != nullptr ? weights[row] : 1; }

  // An empty list selects all.
  void select_rows(std::span<const int32_t> which) const {
    check(select(self, which.empty() ? nullptr : which.data(), std::ssize(which)));
  }
  void place_at(int64_t sets, std::span<const int32_t> which) const {
    check(place(self, sets, std::ssize(which) / sets, which.data(), nullptr));
  }
  // Selects all rows, and places one centroid.
  void place_at_mean() const {
    select_rows({});
    place_at(1, std::vector<int32_t>{0});
    double move = 0;
    check(step(self, 0, &move, nullptr));
  }
  std::vector<double> inertias(int64_t sets) const {
    std::vector<double> values(sets);
    check(measure(self, values.data()));
    return values;
  }
};

// With `more`, the options that start a search.
std::vector<Option> with_start_options(const std::vector<Option>& more);

// Takes that many sets of centroids, which have been placed, to their end.
using Improve = std::function<Clusterer::Outcome(int64_t sets, Random& random)>;
// Keeps the restart with the least inertia. Its iterations are the most that any took.
Clusterer::Outcome run_restarts(Options options, const Fit& fit, const Improve& improve);

void offer_kmeans(const Registrar& registrar);
void offer_minibatch_kmeans(const Registrar& registrar);

}  // namespace tenon::clustering
