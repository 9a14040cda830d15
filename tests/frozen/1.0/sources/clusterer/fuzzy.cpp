// Fuzzy c-means: every row pulls on every centroid, and hardest on the nearest.
#include <tenon/plugin.hpp>

using namespace tenon;

namespace {

// [N, K]. The floor keeps a row that lies on a centroid from dividing by zero.
Value squared_distances(Value rows, Value centroids) {
  const Value lengths = reshape(sum(centroids * centroids, {1}), {centroids.dim(0)});
  return maximum(sum(rows * rows, {1}) + lengths - 2 * matmul(rows, centroids, false, true), 1e-12);
}

// The user's centroids, or one random row in every place.
Value centroids_of(Scope scope, const Points& points) {
  if (points.start) return scope.state("centroids", points.start);
  const Value row = gather(points.rows, abs(random_bits(scope.key(), {1}) % points.rows.dim(0)));
  return scope.state("centroids", broadcast(row, {points.clusters, points.rows.dim(1)}));
}

// Each round moves one more centroid to the row that is farthest from all of them.
int64_t seed(Scope scope, Options /*options*/, const Points& points) {
  if (points.start) return 0;
  const Value centroids = centroids_of(scope, points);
  const Value round = scope.state("round", constant(scope.graph(), TENON_I32, {}, 1));
  const Value nearest = -max(-squared_distances(points.rows, centroids), {1});
  const Value farthest = gather(points.rows, reshape(argmax(nearest, {0}), {1}));
  const Value places = iota(scope.graph(), TENON_I32, {points.clusters, 1});
  scope.assign("centroids", select(equal(places, round), farthest, centroids));
  scope.assign("round", round + 1);
  return points.clusters - 1;
}

Value iterate(Scope scope, Options options, const Points& points) {
  const double fuzziness = options.real("fuzziness");
  const Value centroids = centroids_of(scope, points);
  // Memberships go as distance^(-2 / (fuzziness - 1)); in logarithms that cannot overflow.
  Value scores = log(squared_distances(points.rows, centroids)) / (1 - fuzziness);
  scores = scores - max(scores, {1});
  const Value log_weights = (scores - log(sum(exp(scores), {1}))) * fuzziness;
  const Value weights = exp(log_weights - max(log_weights, {0}));

  Value next = matmul(weights / sum(weights, {0}), points.rows, true);
  if (points.metric == TENON_METRIC_COSINE) {
    next = next / sqrt(maximum(sum(next * next, {1}), 1e-30));
  }
  scope.assign("centroids", next);
  return less(sum((next - centroids) * (next - centroids)), options.real("tolerance"));
}

Clusterer::Labelled label(Scope scope, Options /*options*/, const Points& points) {
  const Value centroids = centroids_of(scope, points);
  const Value nearest = argmax(-squared_distances(points.rows, centroids), {1});
  return {reshape(nearest, {points.rows.dim(0)}), centroids};
}

void offer(const Registrar& registrar) {
  registrar.clusterer(
      {"example.fuzzy",
       "Fuzzy c-means",
       {{"max_iterations", TENON_OPTION_INT, "100", "The most iterations", 1, 1e9},
        {"fuzziness", TENON_OPTION_REAL, "1.2", "Near 1 it is k-means", 1.01, 10},
        {"tolerance", TENON_OPTION_REAL, "1e-8",
         "Stops at this squared move, with the rows scaled to at most 1", 0, 1}}},
      // Where the rows do not fit on the device, it works on samples of them.
      {.iterate = iterate, .label = label, .seed = seed, .flags = TENON_CLUSTERER_SAMPLES});
}

}  // namespace

TENON_PLUGIN("fuzzy", "1.0", offer)
