#include "privacy/audit/lower_bound.hpp"

#include <algorithm>
#include <boost/math/distributions/binomial.hpp>
#include <cmath>
#include <numeric>
#include <vector>

namespace tenon::privacy {
namespace {

// A bound on the chance of at least that many right guesses, if the run is private. Delta apart, a
// guess is right no more often than in randomized response.
double chance_of_guessing(const Guesses& guesses, double epsilon, double delta) {
  const boost::math::binomial errors(static_cast<double>(guesses.made),
                                     1 / (1 + std::exp(epsilon)));
  const int64_t wrong = guesses.made - guesses.right;
  double nearly = 0;
  double steepest = 0;
  // No later term can exceed 1 / more.
  for (int64_t more = 1; more <= guesses.right && steepest * more < 1; ++more) {
    nearly += pdf(errors, wrong + more);
    steepest = std::max(steepest, nearly / more);
  }
  return cdf(errors, wrong) + 2 * guesses.canaries * delta * steepest;
}

// The numbers of the `count` canaries for which `key` is highest.
std::vector<size_t> highest_by(std::span<const float> scores, size_t count, float (*key)(float)) {
  std::vector<size_t> order(scores.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](size_t canary) {
    return std::isnan(scores[canary]) ? -INFINITY : key(scores[canary]);
  });
  order.resize(count);
  return order;
}

}  // namespace

double epsilon_lower_bound(const Guesses& guesses, double delta, double chance) {
  double refuted = 0;
  double possible = 32;
  while (possible - refuted > 1e-6) {
    const double tried = (refuted + possible) / 2;
    (chance_of_guessing(guesses, tried, delta) < chance ? refuted : possible) = tried;
  }
  return refuted;
}

// Two ways of guessing share the chance of an error. A few sure guesses do best against a sound
// run. Many are needed for a high bound, and go by rank since a fault may shift every score.
LowerBound guess_canaries(std::span<const float> scores, std::span<const float> coins,
                          double delta) {
  constexpr double kChance = (1 - kAuditConfidence) / 2;
  const int64_t canaries = std::ssize(scores);
  Guesses few{canaries, canaries / 40};
  for (const size_t i : highest_by(scores, few.made, [](float x) { return std::abs(x); })) {
    few.right += (scores[i] > 0) == (coins[i] != 0) ? 1 : 0;
  }
  Guesses many{canaries, canaries / 4};
  for (const size_t i : highest_by(scores, many.made, [](float x) { return x; })) {
    many.right += coins[i] != 0 ? 1 : 0;
  }
  const double by_few = epsilon_lower_bound(few, delta, kChance);
  const double by_many = epsilon_lower_bound(many, delta, kChance);
  return {by_few > by_many ? few : many, std::max(by_few, by_many),
          epsilon_lower_bound({canaries, many.made, many.made}, delta, kChance)};
}

}  // namespace tenon::privacy
