// What a private run does. The sampler, the step, the accountant and the log all read it here.
// Where it has noise, all of it follows from the recipe and the public size.
#pragma once

#include "data/split.hpp"
#include "privacy/guarantee/phases.hpp"
#include "recipe/unit.hpp"

namespace tenon::privacy {

// A micro-batch has this many slots for samples. With one, nothing would show whether a layer keeps
// samples apart.
constexpr int64_t kFewestSlots = 2;
constexpr int64_t kMostSlots = 1 << 14;

using recipe::kRowUnit;

// Where a private run's public size comes from.
enum class SizeSource : uint8_t { kRecipe, kPublished, kNoisyCount, kOlderRun, kExact };

struct Mechanism {
  // From the job.
  recipe::PrivacySettings settings;  // with the delta that is used
  std::string unit = kRowUnit;       // what the guarantee protects, and a sample is
  int64_t epochs = 0;
  int64_t seed = 0;
  bool holds_out_rows = false;
  bool splits_by_hash = false;  // not so in a run that 1.0 began
  bool full_train_metrics = false;
  int64_t test_metrics = 0;  // beside the loss and the accuracy
  bool classifies = false;   // so the majority class's share is released too
  bool given_weights = false;
  Spent spent{};  // before this attempt's steps

  int64_t rows = 0;  // the public size in samples, with those that are held out
  SizeSource rows_from = SizeSource::kRecipe;
  double sample_rate = 0;
  double noise_multiplier = 0;
  double max_grad_norm = 0;
  double divisor = 0;  // of the noisy sum
  double expected_batch = 0;
  int64_t steps_per_epoch = 0;
  // For the rounding of sums over at most `most_slots` samples, as a share of the clipping norm.
  double summing_margin = 0;
  int64_t most_slots = 0;
  // Enough samples to plan for, in the training split and in a held-out one.
  int64_t most_train_rows = 0;
  int64_t most_held_out_rows = 0;

  bool has_units() const { return unit != kRowUnit; }
  // For messages.
  const char* noun() const { return has_units() ? "unit" : "row"; }
  // A sample takes this many adjacent rows of a micro-batch.
  int64_t rows_per_sample() const { return settings.rows_per_unit * settings.multiplicity; }
  // Whether nothing may be said of the split's rows, or of their number, without noise.
  bool covers(const Split& split) const {
    return noise_multiplier > 0 && (split.is_train() || (holds_out_rows && !settings.public_test));
  }
  // All that counts once the run has reached that step.
  Phases phases_through(int64_t step) const {
    return followed_by(spent.phases, {sample_rate, noise_multiplier, step - spent.steps_done});
  }
  // Whether the steps of a checkpoint's last epoch can still pay for that epoch's metrics.
  bool continues_exactly() const {
    return count_steps(spent.phases) == spent.steps_done && !spent.phases.empty() &&
           spent.phases.size() == phases_through(spent.steps_done + 1).size();
  }
};

}  // namespace tenon::privacy
