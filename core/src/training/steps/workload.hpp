// What every training program is built from, and the states that they all share.
#pragma once

#include "model/builder.hpp"
#include "privacy/guarantee/phases.hpp"
#include "runtime/ranks/division.hpp"
#include "data/window.hpp"

namespace tenon::training {

// Where a private run's public size comes from.
enum class SizeSource : uint8_t { kRecipe, kPublished, kNoisyCount, kOlderRun, kExact };

// What a private run does. The sampler, the step, the accountant and the log all read it here.
// Where it has noise, all of it follows from the recipe and the public size.
struct Mechanism {
  int64_t rows = 0;  // the public size, with the rows that are held out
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
  // Enough to plan for, in the training split and in a held-out one.
  int64_t most_train_rows = 0;
  int64_t most_held_out_rows = 0;
  privacy::Spent spent;  // before this attempt's steps

  // All that counts once the run has reached that step.
  privacy::Phases phases_through(int64_t step) const {
    return privacy::followed_by(spent.phases,
                                {sample_rate, noise_multiplier, step - spent.steps_done});
  }
  // Whether the steps of a checkpoint's last epoch can still pay for that epoch's metrics.
  bool continues_exactly() const {
    return privacy::count_steps(spent.phases) == spent.steps_done && !spent.phases.empty() &&
           spent.phases.size() == phases_through(spent.steps_done + 1).size();
  }
};

struct Workload {
  recipe::Job job;
  Data data;
  model::Variables variables;
  bool given_weights = false;          // the run starts from a file's weights
  std::optional<Mechanism> mechanism;  // set, once the data is loaded, if the job is private
  std::optional<int64_t> gather_cost;  // for clipping::Rule, if the device states its own
  Window window;                       // the planner sets it
  ranks::Division division;
  bool mixed_devices = false;  // the ranks' devices may round differently

  bool classifies() const { return data.has_classes() && !job.is_self_supervised(); }
  // Whether nothing may be said of the split's rows, or of their number, without noise.
  bool is_secret(const Split& split) const {
    return mechanism && mechanism->noise_multiplier > 0 &&
           (split.name == data.train.name || (data.holds_out_rows() && !job.privacy->public_test));
  }
  // Plans are made for this many rows, so that they do not show a secret number.
  int64_t planned_rows(const Split& split) const {
    if (!is_secret(split)) return split.rows();
    return &split == &data.train ? mechanism->most_train_rows : mechanism->most_held_out_rows;
  }
  int64_t planned_bytes(const Split& split, Column Split::* column) const {
    return planned_rows(split) * row_bytes(split.*column);
  }
};

// How an epoch is cut into steps.
struct Batching {
  int64_t rows = 0;
  int64_t size = 0;           // at most `rows`
  int64_t poisson_steps = 0;  // if not 0, the steps are these, and `size` is their divisor

  int64_t full_steps() const { return rows / size; }
  int64_t last_size() const { return rows % size; }  // 0 if there is no short batch
  int64_t steps() const { return poisson_steps > 0 ? poisson_steps : (rows + size - 1) / size; }
};

// The host writes these once. As constants they would make new kernels for every seed and rate.
constexpr const char* kSeedState = "job/seed";
constexpr const char* kRateState = "job/rate";
constexpr const char* kStepsPerEpochState = "job/steps_per_epoch";
constexpr const char* kTotalStepsState = "job/total_steps";

constexpr const char* kStepState = "job/step";

inline model::JobValues job_values(Graph graph) {
  const auto scalar = [&](const char* name) { return state(graph, name, TENON_I64, {}); };
  return {scalar(kSeedState), scalar(kStepState), scalar(kStepsPerEpochState),
          scalar(kTotalStepsState)};
}

}  // namespace tenon::training
