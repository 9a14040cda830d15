// The graph of DP-SGD. A step is any number of micro-batches that only add up clipped gradients,
// and then one that also adds the noise and updates the model.
#pragma once

#include "model/forward.hpp"
#include "privacy/clipping/clip.hpp"
#include "privacy/mechanism.hpp"
#include "privacy/step/poisson.hpp"

namespace tenon::privacy {

// For the program that initialises the model. The model that a private run starts from is as public
// as the one that it ends with, so this fails if a first value comes from `batch`.
void require_start_without_data(const model::Batch& batch, const model::Builder& builder);
void clear_clipped_sums(Graph graph, const model::Variables& variables);

// For the program that starts an epoch.
void draw_epoch(Graph graph, const PoissonSampler& sampler);

// Which of a step's micro-batches a program serves.
enum class Serves : uint8_t {
  kAny,      // it drops its update unless that is the step's last
  kEarlier,  // any but the last
  kOnlyOne   // that of a step which has no other, so the sums need no state
};

// The parts of a step that are as in plain training. Only the first two see any sample.
struct Training {
  // A row of -1 is an empty slot.
  std::function<model::Forward(model::Builder&, Value rows)> forward;
  // Adds to the histogram of the training curve.
  std::function<void(const model::Forward&, Value counts)> record;
  std::function<void(Values&)> sum_over_ranks;
  // Adds to the assignments, which are the builder's.
  std::function<void(model::Builder&, model::Assignments&, Values gradients)> update;
};

// `rule` has the device's precision and costs; its norm and scale are set here.
model::Authors build_micro_batch(Graph graph, const Mechanism& mechanism,
                                 const model::Variables& variables, const PoissonSampler& sampler,
                                 const Training& training, clipping::Rule rule, Serves serves);

}  // namespace tenon::privacy
