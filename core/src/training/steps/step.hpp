// The graphs that change the model: initialising it, and one update.
#pragma once

#include "training/steps/parallel_step.hpp"
#include "training/steps/metric_sums.hpp"
#include "training/steps/update.hpp"

namespace tenon::training {

struct ModelFacts {
  int64_t parameters = 0;  // that are trained
  int64_t frozen_parameters = 0;
  int64_t outputs = 0;                 // for each sample
  int64_t widest_sample = 0;           // in elements
  int64_t sample_multiplications = 0;  // in the forward pass's matrix products and convolutions
};

Values values_of(const std::vector<model::Parameter>& parameters);

// Also finds work.variables. An initial value that depends on data sees the first `batch_size`
// rows. With work.given_weights, the host writes the model's own variables before each run of it.
ModelFacts build_initialise(Graph graph, Workload& work, int64_t batch_size);

// `tally` is null where the training metrics come from a pass of their own.
model::Authors build_step(const Workload& work, Value rows, const Tally* tally);
// What these rows, which are the builder's share, add to the gradients of a batch's mean loss, by
// parameter.
Values mean_gradients(model::Builder& builder, const Workload& work, Value rows, int64_t batch_size,
                      const Tally* tally);

}  // namespace tenon::training
