// What every training program is built from, and the states that they all share.
#pragma once

#include "model/builder.hpp"
#include "privacy/phases.hpp"
#include "ranks/division.hpp"
#include "training/data/window.hpp"

namespace tenon::training {

// What a private run does. The sampler, the step, the accountant and the log all read it here.
struct Mechanism {
  double sample_rate = 0;
  double noise_multiplier = 0;
  double max_grad_norm = 0;
  double divisor = 0;         // of the noisy sum
  double expected_batch = 0;  // reveals the number of rows, so it stays out of the run's folder
  int64_t steps_per_epoch = 0;
  privacy::Spent spent;  // before this attempt

  // All that counts once the run has reached that step.
  privacy::Phases phases_through(int64_t step) const {
    return privacy::followed_by(spent.phases,
                                {sample_rate, noise_multiplier, step - spent.steps_done});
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
