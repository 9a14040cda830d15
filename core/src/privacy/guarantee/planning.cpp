#include "privacy/guarantee/planning.hpp"

#include <fmt/format.h>

#include <cmath>

#include "model/forward.hpp"
#include "privacy/guarantee/accounting.hpp"
#include "privacy/guarantee/epsilon.hpp"
#include "privacy/guarantee/public_size.hpp"

namespace tenon::privacy {
namespace {

// The noise for the steps that are left.
double meet_target(const Mechanism& mechanism) {
  constexpr double kNearEnough = 0.98;
  const recipe::PrivacySettings& settings = mechanism.settings;
  const double target = settings.target_epsilon.value();
  const Spent& spent = mechanism.spent;
  const int64_t left = mechanism.steps_per_epoch * mechanism.epochs - spent.steps_done;
  const auto epsilon_at = [&](double noise) {
    return total_epsilon(mechanism, spent.count,
                         followed_by(spent.phases, {mechanism.sample_rate, noise, left}));
  };
  if (!spent.phases.empty()) {
    // A run whose plan still holds keeps its noise, and so its epsilon.
    const double noise = spent.phases.back().noise_multiplier;
    const double planned = epsilon_at(noise);
    if (planned <= target && (left <= 0 || planned >= kNearEnough * target)) return noise;
  }
  const double so_far = total_epsilon(mechanism, spent.count, spent.phases);
  require(so_far < kNearEnough * target, settings.place,
          fmt::format(": the run has spent epsilon {:.4g} already, which leaves no more steps "
                      "within the target of {}; raise --target-epsilon",
                      so_far, target));
  return calibrate(settings.accountant, target, epsilon_at);
}

void settle_delta(Mechanism& mechanism) {
  recipe::PrivacySettings& settings = mechanism.settings;
  const auto rows = static_cast<double>(mechanism.rows);
  if (settings.has_default_delta && mechanism.spent.older_steps == 0) {
    for (int64_t power = 100'000; power < mechanism.rows;) {
      power *= 10;
      settings.delta = 1 / static_cast<double>(power);
    }
  }
  if (settings.delta <= 1 / rows) return;
  host->log(TENON_LOG_WARNING,
            fmt::format("delta {0} is above 1/N for {1} {2}s, so the guarantee would allow "
                        "publishing whole {2}s; choose one well below {3:.2g}",
                        settings.delta, mechanism.rows, mechanism.noun(), 1 / rows)
                .c_str());
}

double choose_rate(const recipe::Job& job, const Mechanism& mechanism, double train_rows) {
  const recipe::PrivacySettings& settings = job.privacy.value();
  if (mechanism.spent.older_steps > 0) return mechanism.spent.phases[0].sample_rate;
  if (settings.sample_rate) return *settings.sample_rate;
  require(mechanism.divisor <= train_rows || mechanism.rows_from == SizeSource::kNoisyCount,
          settings.place, ": a batch size of ", job.batch_size, " with ", std::llround(train_rows),
          " training ", mechanism.noun(), "s makes a sample rate above 1; lower train.batch_size");
  return std::min(1.0, mechanism.divisor / train_rows);
}

// Each sum of n clipped gradients is rounded by about n^1.5 units in the last place of one, and one
// more row can change the rounding of every micro-batch. The factor was measured.
void allow_for_summing(Mechanism& mechanism, int64_t given_slots) {
  constexpr double kErrorOfOne = 0.5 * 0x1p-24;
  constexpr double kLeastMargin = 0x1p-15;
  constexpr double kMostMargin = 0.01;
  // A long row whose terms cancel rounds a sum as much as many rows do.
  constexpr double kLeastRows = 256;
  const double batch = std::max(1.0, mechanism.expected_batch);
  const auto group = static_cast<double>(mechanism.rows_per_sample());
  const double per_slot = kErrorOfOne * std::sqrt(batch * group);
  const auto affordable = static_cast<int64_t>(kMostMargin / per_slot);
  mechanism.most_slots = std::clamp(std::max(affordable, given_slots), kFewestSlots, kMostSlots);
  const double rows = std::min(batch, static_cast<double>(mechanism.most_slots));
  mechanism.summing_margin = std::max(kLeastMargin, per_slot * std::max(rows, kLeastRows));
}

// More than that share of the rows is unlikely, if the public size is about right.
int64_t most_rows(const Mechanism& mechanism, double share) {
  auto rows = static_cast<double>(mechanism.rows);
  if (mechanism.rows_from == SizeSource::kNoisyCount) {
    rows = 1.05 * rows + 10 * mechanism.spent.count.deviation();
  }
  return std::llround(std::max(1.0, share * rows + 6 * std::sqrt(share * (1 - share) * rows)));
}

}  // namespace

Mechanism plan_mechanism(const recipe::Job& job, const Data& data, Spent spent) {
  Mechanism mechanism{.settings = job.privacy.value(),
                      .unit = job.data.unit.empty() ? kRowUnit : job.data.unit,
                      .epochs = job.epochs,
                      .seed = job.seed,
                      .holds_out_rows = data.holds_out_rows(),
                      .splits_by_hash = job.data.is_private,
                      .full_train_metrics = job.full_train_metrics,
                      .test_metrics = std::ssize(job.test_metrics),
                      .classifies = model::classifies(job, data.train.targets),
                      .given_weights = job.has_given_weights(),
                      .spent = std::move(spent)};
  const recipe::PrivacySettings& settings = mechanism.settings;
  find_public_size(job, data, mechanism);
  settle_delta(mechanism);

  const double held_out = mechanism.holds_out_rows ? job.data.held_out_share() : 0;
  const double train_rows = std::max(1.0, std::round((1 - held_out) * mechanism.rows));
  mechanism.most_train_rows = most_rows(mechanism, 1 - held_out);
  mechanism.most_held_out_rows = most_rows(mechanism, held_out);
  mechanism.divisor = static_cast<double>(job.batch_size);
  mechanism.sample_rate = choose_rate(job, mechanism, train_rows);
  mechanism.expected_batch = settings.sample_rate ? mechanism.sample_rate * train_rows
                                                  : std::min(mechanism.divisor, train_rows);
  mechanism.expected_batch += mechanism.sample_rate * static_cast<double>(settings.canaries);
  mechanism.steps_per_epoch = std::llround(1 / mechanism.sample_rate);
  mechanism.max_grad_norm = settings.max_grad_norm;
  allow_for_summing(mechanism, settings.micro_batch);
  mechanism.noise_multiplier =
      settings.target_epsilon ? meet_target(mechanism) : settings.noise_multiplier.value();
  for (const recipe::MetricUse& metric : job.test_metrics) {
    require(metric.calls.bound > 0 || !mechanism.covers(data.test), metric.title,
            " has no bound on what one row adds, so no noise can cover its score of held-out "
            "rows. Give a separate test set, or leave it out");
  }
  return mechanism;
}

}  // namespace tenon::privacy
