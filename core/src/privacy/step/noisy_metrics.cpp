#include "privacy/step/noisy_metrics.hpp"

#include <cmath>

#include "privacy/noise/noise.hpp"
#include "runtime/ranks/world.hpp"
#include "privacy/step/keys.hpp"
#include "training/steps/metric_sums.hpp"

namespace tenon::training {
namespace {

double noise_multiplier_for(const Workload& work, const Split& split, int64_t steps) {
  const Mechanism& mechanism = work.mechanism.value();
  const double precision =
      precision_of_pass({mechanism.sample_rate, mechanism.noise_multiplier, steps});
  if (&split == &work.data.test) return 1 / std::sqrt(precision);
  if (work.job.full_train_metrics) return 1 / std::sqrt(kCurveShare * precision);
  // As if each step had added noise to its own histogram, and those had been summed.
  return mechanism.noise_multiplier * std::sqrt(static_cast<double>(steps) / kCurveShare);
}

}  // namespace

histogram::Estimate release_metrics(const Session& session, const Workload& work,
                                    const Split& split, int64_t step, int64_t unspent) {
  // Held out by position, many rows could change sides with one more.
  if (&split == &work.data.test && !work.job.data.is_private) return {};
  auto exact = session.read<int64_t>(Tally::histogram_state(split), histogram::kBins);
  ranks::world().sum(exact.data(), histogram::kBins, TENON_I64);
  const double deviation = histogram::kSensitivity * noise_multiplier_for(work, split, unspent);
  privacy::RandomStream random(new_key(work.job, text("metrics/", split.name, "/", step)));
  std::vector<double> bins;
  bins.reserve(exact.size());
  for (const int64_t bin : exact)
    bins.push_back(privacy::with_gaussian_noise(bin, deviation, random));
  return ranks::world().from_first(histogram::estimate(bins, deviation, work.classifies()));
}

}  // namespace tenon::training
