// The graphs that change the model: initialising it, and one update.
#pragma once

#include "privacy/step/micro_batch.hpp"
#include "training/steps/metric_sums.hpp"
#include "training/steps/parallel_step.hpp"
#include "training/steps/update.hpp"

namespace tenon::training {

struct ModelFacts {
  int64_t parameters = 0;  // that are trained
  int64_t frozen_parameters = 0;
  Labelling labelling{};
  int64_t widest_sample = 0;           // in elements
  int64_t sample_multiplications = 0;  // in the forward pass
  Shape statistics{};                  // how many each of the test metrics adds up or keeps
};

// Also finds plan.variables. An initial value that depends on data sees the first `batch_size`
// rows. Where the job has a file of weights, the host writes those before each run of it.
ModelFacts build_initialise(Graph graph, const Task& task, Plan& plan, int64_t batch_size);

// `sums` is null where the training metrics come from a pass of their own.
model::Authors build_step(const Task& task, const Plan& plan, Value rows, const MetricSums* sums);
// What these rows, which are the builder's share, add to the gradients of a batch's mean loss, by
// parameter. `next` are the builder's assignments. For a part of a batch whose samples have
// weights, `part_weight` gets what it adds to their mean, by which the gradients have yet to be
// divided.
Values mean_gradients(model::Builder& builder, model::Assignments& next, const Task& task,
                      const Plan& plan, Value rows, int64_t batch_size, const MetricSums* sums,
                      Value* part_weight = nullptr);
// One over a batch's weight. Without any, nothing is learned from it.
inline Value inverse_weight(Value weight) { return select(weight, 1 / weight, 0); }

// What a private step takes from a plain one. The arguments must outlive it.
privacy::Training private_training(const Task& task, const Plan& plan, const MetricSums* sums);

}  // namespace tenon::training
