// Lloyd's algorithm.
#include <numeric>

#include "restarts.hpp"

namespace tenon::clustering {
namespace {

// The mean over the columns. It is the inertia of one cluster, for each value.
double variance_of(const Fit& fit) {
  fit.place_at_mean();
  const double weight = fit.weights != nullptr ? std::reduce(fit.weights, fit.weights + fit.rows)
                                               : static_cast<double>(fit.rows);
  const double mean = fit.inertias(1)[0] / weight;
  // For directions, that is one less the length of their mean.
  const bool is_cosine = fit.metric == TENON_METRIC_COSINE;
  return (is_cosine ? mean * (2 - mean) : mean) / static_cast<double>(fit.columns);
}

Clusterer::Outcome fit_kmeans(Options options, const tenon_fit& given) {
  const Fit fit{given};
  const double tolerance = options.real("tolerance");
  const double least_move = tolerance > 0 ? tolerance * variance_of(fit) : 0;
  const int64_t most = options.integer("max_iterations");
  // Restarts that share their passes all go on until each has stopped once.
  return run_restarts(options, fit, [&](int64_t sets, Random&) -> Clusterer::Outcome {
    std::vector<double> moves(sets);
    std::vector<bool> is_moving(sets, true);
    for (int64_t iteration = 1; iteration <= most; ++iteration) {
      check(fit.step(fit.self, 0, moves.data(), nullptr));
      for (int64_t set = 0; set < sets; ++set) {
        if (moves[set] <= least_move) is_moving[set] = false;
      }
      if (std::ranges::count(is_moving, true) == 0) return {iteration, true};
    }
    return {most, false};
  });
}

}  // namespace

void offer_kmeans(const Registrar& registrar) {
  registrar.clusterer(
      {"kmeans", "k-means by Lloyd's algorithm",
       with_start_options(
           {{"max_iterations", TENON_OPTION_INT, "300", "The most passes over the rows", 1, 1e9},
            {"tolerance", TENON_OPTION_REAL, "1e-4",
             "Stops once the centroids' squared move is this share of the variance", 0, 1e6}})},
      {.fit = fit_kmeans});
}

}  // namespace tenon::clustering
