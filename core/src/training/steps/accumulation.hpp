// A plain step in parts: micro-batches that only add up gradients, and then the update.
#pragma once

#include "training/steps/step.hpp"

namespace tenon::training {

// Whether micro-batches give the whole batch's update: no layer, nor the loss, mixes samples or
// keeps a state. `graph` is empty, and `rows` is a batch size of at least 2 that the model takes.
bool splits_exactly(Graph graph, const Task& task, const Plan& plan, int64_t rows);

// For the program that initialises the model. Each update leaves the sums cleared too.
void clear_gradient_sums(Graph graph, const Plan& plan);

// Takes the next `rows` rows of the batch that is ready. `sums` is as for build_step.
model::Authors build_part(Graph graph, const Task& task, const Plan& plan, const Batching& batching,
                          int64_t rows, const MetricSums* sums);

// After the parts of a batch of `rows` rows. It makes the next batch ready.
void build_update(Graph graph, const Task& task, const Plan& plan, const Batching& batching,
                  int64_t rows);

}  // namespace tenon::training
