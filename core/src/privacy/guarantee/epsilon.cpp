#include "privacy/guarantee/epsilon.hpp"

#include <cmath>

#include "privacy/guarantee/accounting.hpp"
#include "privacy/noise/noise.hpp"
#include "privacy/step/noisy_metrics.hpp"

namespace tenon::privacy {
namespace {

// Gaussian mechanisms without sampling compose into one.
PrivacyPhase passes_paid_by(const Phases& phases, double share) {
  double precision = 0;
  for (const PrivacyPhase& phase : phases) precision += share * precision_of_pass(phase);
  return {1, 1 / std::sqrt(precision), 1};
}

// With ideal noise and sampling. A row is either trained on or held out, so it pays for one side.
double ideal_epsilon(const Mechanism& mechanism, const Phases& phases, double delta) {
  const recipe::PrivacySettings& settings = mechanism.settings;
  Phases trained = phases;
  if (mechanism.full_train_metrics) trained.push_back(passes_paid_by(phases, kCurveShare));
  const double in_training = epsilon(settings.accountant, trained, delta);
  if (!mechanism.holds_out_rows || settings.public_test) return in_training;
  return std::max(in_training, epsilon(settings.accountant, {passes_paid_by(phases, 1)}, delta));
}

}  // namespace

double total_epsilon(const Mechanism& mechanism, const NoisyCount& count, const Phases& phases) {
  if (phases.empty()) return count.epsilon();
  const double delta = mechanism.settings.delta;
  const double first = ideal_epsilon(mechanism, phases, delta);
  // A distance t from the ideal adds (1 + e^epsilon) t to delta. A smaller delta raises epsilon, so
  // this allows for one more.
  const double allowed = first + 1;
  const double lost = (1 + std::exp(allowed + count.epsilon())) * kStepDistance *
                      static_cast<double>(count_steps(phases));
  if (!(lost < delta)) return INFINITY;
  const double epsilon =
      delta - lost == delta ? first : ideal_epsilon(mechanism, phases, delta - lost);
  return epsilon <= allowed ? epsilon + count.epsilon() : INFINITY;
}

}  // namespace tenon::privacy
