#include "privacy/guarantee/epsilon.hpp"

#include <cmath>

#include "privacy/guarantee/accounting.hpp"
#include "privacy/noise/noise.hpp"
#include "privacy/step/noisy_metrics.hpp"

namespace tenon::training {
namespace {

// Gaussian mechanisms without sampling compose into one.
PrivacyPhase passes_paid_by(const privacy::Phases& phases, double share) {
  double precision = 0;
  for (const PrivacyPhase& phase : phases) precision += share * precision_of_pass(phase);
  return {1, 1 / std::sqrt(precision), 1};
}

// With ideal noise and sampling. A row is either trained on or held out, so it pays for one side.
double ideal_epsilon(const Workload& work, const privacy::Phases& phases, double delta) {
  const recipe::PrivacySettings& settings = work.job.privacy.value();
  privacy::Phases trained = phases;
  if (work.job.full_train_metrics) trained.push_back(passes_paid_by(phases, kCurveShare));
  const double epsilon = privacy::epsilon(settings.accountant, trained, delta);
  if (!work.data.holds_out_rows() || settings.public_test) return epsilon;
  return std::max(epsilon,
                  privacy::epsilon(settings.accountant, {passes_paid_by(phases, 1)}, delta));
}

}  // namespace

double total_epsilon(const Workload& work, const privacy::NoisyCount& count,
                     const privacy::Phases& phases) {
  if (phases.empty()) return count.epsilon();
  const double delta = work.job.privacy.value().delta;
  const double first = ideal_epsilon(work, phases, delta);
  // A distance t from the ideal adds (1 + e^epsilon) t to delta. A smaller delta raises epsilon, so
  // this allows for one more.
  const double allowed = first + 1;
  const double lost = (1 + std::exp(allowed + count.epsilon())) * privacy::kStepDistance *
                      static_cast<double>(privacy::count_steps(phases));
  if (!(lost < delta)) return INFINITY;
  const double epsilon = delta - lost == delta ? first : ideal_epsilon(work, phases, delta - lost);
  return epsilon <= allowed ? epsilon + count.epsilon() : INFINITY;
}

}  // namespace tenon::training
