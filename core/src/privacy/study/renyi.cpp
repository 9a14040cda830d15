#include "privacy/study/renyi.hpp"

#include <cmath>

#include "privacy/noise/noise.hpp"
#include "privacy/step/noisy_metrics.hpp"

namespace tenon::privacy {
namespace {

// The part of delta that is kept for the samplers' distance from the ideal.
constexpr double kDistanceShare = 1e-6;

double log_of_sum(double log_a, double log_b) {
  return std::max(log_a, log_b) + std::log1p(std::exp(-std::abs(log_a - log_b)));
}

// A binomial sum. Each term has its 1 taken out, so that a
// small divergence keeps its digits.
double divergence_of_step(const PrivacyPhase& phase, int64_t whole_order) {
  const auto order = static_cast<double>(whole_order);
  const double rate = phase.sample_rate;
  const double half_precision = 0.5 / (phase.noise_multiplier * phase.noise_multiplier);
  if (rate == 1 || std::isinf(half_precision)) return order * half_precision;
  double log_ways = std::log(order);
  double log_moment = 0;
  for (int64_t taken = 2; taken <= whole_order; ++taken) {
    const auto k = static_cast<double>(taken);
    log_ways += std::log((order - k + 1) / k);
    const double exponent = k * (k - 1) * half_precision;
    log_moment =
        log_of_sum(log_moment, log_ways + k * std::log(rate) + (order - k) * std::log1p(-rate) +
                                   exponent + std::log(-std::expm1(-exponent)));
  }
  return log_moment / (order - 1);
}

// Discrete Laplace noise on a count has a privacy loss of plus or minus its epsilon.
double divergence_of_count(int64_t scale, double order) {
  const double epsilon = NoisyCount{.scale = scale}.epsilon();
  return (log_of_sum(order * epsilon, (1 - order) * epsilon) - log_of_sum(epsilon, 0)) /
         (order - 1);
}

// What turns a divergence into an epsilon.
double conversion(int64_t whole_order, double delta) {
  const auto order = static_cast<double>(whole_order);
  return std::log1p(-1 / order) - std::log((1 - kDistanceShare) * delta * order) / (order - 1);
}

bool covers_distance(double epsilon, double delta, double steps) {
  return (1 + std::exp(epsilon)) * kStepDistance * steps <= kDistanceShare * delta;
}

}  // namespace

double divergence(const Charge& charge, int64_t order) {
  double trained = 0;
  double scored = 0;
  for (const PrivacyPhase& phase : charge.phases) {
    if (phase.steps == 0) continue;
    trained += static_cast<double>(phase.steps) * divergence_of_step(phase, order);
    scored += static_cast<double>(order) * precision_of_pass(phase) / 2;
  }
  if (charge.full_train_metrics) trained += kCurveShare * scored;
  // A row is either trained on or held out.
  return std::max(trained, charge.scores_held_out ? scored : 0) +
         std::max(0.0, divergence_of_count(charge.count_scale, static_cast<double>(order)));
}

RenyiFilter RenyiFilter::best_for(double budget, double delta) {
  // A Gaussian mechanism's divergence is proportional to the order.
  const auto room = [](const RenyiFilter& filter) {
    return filter.capacity() / static_cast<double>(filter.order);
  };
  RenyiFilter best{budget, delta, 2};
  for (RenyiFilter next = best; next.order <= kHighestOrder; ++next.order) {
    if (room(next) > room(best)) best = next;
  }
  return best;
}

double RenyiFilter::capacity() const { return budget - conversion(order, delta); }

bool RenyiFilter::admits(double divergence, double steps) const {
  return divergence <= capacity() && covers_distance(budget, delta, steps);
}

double RenyiFilter::epsilon(double divergence) const {
  return divergence > 0 ? std::max(0.0, divergence + conversion(order, delta)) : 0;
}

double planned_epsilon(const std::vector<Charge>& charges, double delta) {
  double steps = 0;
  for (const Charge& charge : charges) steps += static_cast<double>(count_steps(charge.phases));
  double least = INFINITY;
  for (int64_t order = 2; order <= kHighestOrder; order += order < 64 ? 1 : order / 8) {
    double total = 0;
    for (const Charge& charge : charges) total += divergence(charge, order);
    least = std::min(least, RenyiFilter{.delta = delta, .order = order}.epsilon(total));
  }
  return covers_distance(least, delta, steps) ? least : INFINITY;
}

}  // namespace tenon::privacy
