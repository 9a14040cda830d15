// The graphs of DP-SGD. A step is any number of micro-batches that only add up clipped gradients,
// and then one that also adds the noise and updates the model.
#pragma once

#include "privacy/step/poisson.hpp"
#include "training/steps/step.hpp"

namespace tenon::training {

// With one, nothing would show whether a layer keeps samples apart.
constexpr int64_t kFewestSlots = 2;
constexpr int64_t kMostSlots = 1 << 14;

// The slots in this rank's micro-batch that make a step quickest on this device. They follow from
// the model and the expected batch size, and change the result by rounding only.
int64_t best_slots(AttrsView device, const Workload& work, const ModelFacts& model);

// For the program that initialises the model.
void clear_clipped_sums(Graph graph, const Workload& work);

// For the program that starts an epoch.
void draw_epoch(Graph graph, const PoissonSampler& sampler);

// Which of a step's micro-batches a program serves.
enum class Serves : uint8_t {
  kAny,      // it drops its update unless that is the step's last
  kEarlier,  // any but the last
  kOnlyOne   // that of a step which has no other, so the sums need no state
};

// `tally` is as for build_step.
model::Authors build_micro_batch(Graph graph, const Workload& work, const PoissonSampler& sampler,
                                 tenon_precision precision, const Tally* tally, Serves serves);

}  // namespace tenon::training
