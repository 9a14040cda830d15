// From gradients to the next weights: clipping, each group's optimizer, and averaging.
#pragma once

#include "model/builder.hpp"
#include "training/steps/plan.hpp"
#include "training/steps/task.hpp"

namespace tenon::training {

// `gradients` are in the order of `parameters`.
void apply_optimizers(model::Builder& builder, const recipe::Job& job,
                      const std::vector<model::Parameter>& parameters, Values gradients);
// That, and then the transforms of the builder's assignments, `next`. All ranks have the same
// gradients.
void update(model::Builder& builder, model::Assignments& next, const Task& task, const Plan& plan,
            const std::vector<model::Parameter>& parameters, Values gradients);

// The number of the first of the job's groups that takes the parameter, if any does.
std::optional<size_t> group_of(const recipe::Job& job, const model::Variable& parameter);
// Every pattern must match a parameter, and every group must get one to train.
void check_groups(const recipe::Job& job, const model::Variables& variables);

// The host writes the rates once. As constants they would make new kernels for each.
constexpr const char* kRateState = "job/rate";
inline std::string rate_state(size_t group) { return text(kRateState, "/", group); }

}  // namespace tenon::training
