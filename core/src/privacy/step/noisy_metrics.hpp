// Releasing the loss and the accuracy of secret rows. Each release is paid for by the steps before
// it.
#pragma once

#include "privacy/step/histogram.hpp"
#include "training/steps/workload.hpp"

namespace tenon::training {

// Of a row's squared clipping norm, the part that is left to the training curve.
constexpr double kCurveShare = 1.0 / 64;

// These steps pay for a pass over held-out rows whose squared noise multiplier is 1 over this.
inline double precision_of_pass(const PrivacyPhase& phase) {
  const double ratio = phase.sample_rate / phase.noise_multiplier;
  return static_cast<double>(phase.steps) * ratio * ratio;
}

// Of all ranks' histograms of the split, at the run's step `step`. `unspent` steps have paid for
// it.
histogram::Estimate release_metrics(const Session& session, const Workload& work,
                                    const Split& split, int64_t step, int64_t unspent);

}  // namespace tenon::training
