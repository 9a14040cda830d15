// From gradients to the next weights: clipping, each group's optimizer, and averaging.
#pragma once

#include "training/steps/workload.hpp"

namespace tenon::training {

// `gradients` are in the order of the builder's parameters.
void update(Graph graph, model::Builder& builder, const recipe::Job& job, Values gradients);

// The number of the first of the job's groups that takes the parameter, if any does.
std::optional<size_t> group_of(const recipe::Job& job, const model::Variable& parameter);
// Every pattern must match a parameter, and every group must get one to train.
void check_groups(const recipe::Job& job, const model::Variables& variables);

inline std::string rate_state(size_t group) { return text(kRateState, "/", group); }

}  // namespace tenon::training
