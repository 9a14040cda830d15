#include "training/guarantee/mechanism.hpp"

#include <fmt/ranges.h>

#include <cmath>

#include "privacy/accounting.hpp"

namespace tenon::training {
namespace {

// What is computed from the rows would reach the run's folder without noise, and would let one row
// change every other's gradient. A named set's own files are published.
void require_fixed_settings(const recipe::DataSettings& settings, const Data& data) {
  const bool published = settings.source.calls.fetch != nullptr && settings.path.empty();
  const std::vector<std::string>& keys = data.settled_from_rows;
  require(keys.empty() || published, settings.place,
          fmt::format(": a private run needs '{}' under [data]", fmt::join(keys, "', '")),
          ", chosen without looking at the rows of ", data.train.inputs.origin,
          ". Otherwise one row could change how all the others are read",
          std::ranges::count(keys, "mean") > 0 ? "; standardize = false leaves them unscaled" : "");
}

// The noise for the steps that are left.
double meet_target(const recipe::PrivacySettings& settings, const Mechanism& mechanism,
                   int64_t epochs) {
  constexpr double kNearEnough = 0.98;
  const double target = settings.target_epsilon.value();
  const privacy::Phases& spent = mechanism.spent.phases;
  const int64_t left = mechanism.steps_per_epoch * epochs - mechanism.spent.steps_done;
  if (!spent.empty()) {
    // A run whose plan still holds keeps its noise, and so its epsilon.
    const double noise = spent.back().noise_multiplier;
    const double planned = privacy::epsilon(
        settings.accountant, privacy::followed_by(spent, {mechanism.sample_rate, noise, left}),
        settings.delta);
    if (planned <= target && (left <= 0 || planned >= kNearEnough * target)) return noise;
    const double so_far = privacy::epsilon(settings.accountant, spent, settings.delta);
    require(so_far < kNearEnough * target, settings.place,
            fmt::format(": the run has spent epsilon {:.4g} already, which leaves no more steps "
                        "within the target of {}; raise --target-epsilon",
                        so_far, target));
  }
  return privacy::calibrate(settings.accountant, mechanism.sample_rate, left, settings.delta,
                            target, spent);
}

}  // namespace

Mechanism plan_mechanism(const recipe::Job& job, const Data& data, privacy::Spent spent) {
  require_fixed_settings(job.data, data);
  const int64_t rows = data.train.rows();
  const recipe::PrivacySettings& settings = job.privacy.value();
  require(settings.sample_rate || job.batch_size <= rows, settings.place, ": a batch size of ",
          job.batch_size, " with ", rows,
          " training rows makes a sample rate above 1; lower train.batch_size");
  if (settings.delta > 1 / static_cast<double>(rows)) {
    host->log(TENON_LOG_WARNING,
              fmt::format("delta {} is above 1/N for these {} training rows, so the guarantee "
                          "would allow publishing whole rows; choose one well below {:.2g}",
                          settings.delta, rows, 1 / static_cast<double>(rows))
                  .c_str());
  }

  Mechanism mechanism;
  mechanism.divisor = static_cast<double>(job.batch_size);
  mechanism.sample_rate =
      settings.sample_rate.value_or(mechanism.divisor / static_cast<double>(rows));
  mechanism.expected_batch =
      settings.sample_rate ? mechanism.sample_rate * static_cast<double>(rows) : mechanism.divisor;
  mechanism.steps_per_epoch = std::llround(1 / mechanism.sample_rate);
  mechanism.max_grad_norm = settings.max_grad_norm;
  mechanism.spent = std::move(spent);
  mechanism.noise_multiplier = settings.target_epsilon
                                   ? meet_target(settings, mechanism, job.epochs)
                                   : settings.noise_multiplier.value();
  return mechanism;
}

}  // namespace tenon::training
