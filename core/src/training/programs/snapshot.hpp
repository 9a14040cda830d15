// The states that last from one step to the next, on their way to a checkpoint and back. None of
// them depends on the backend or on how the planner cut the work.
#pragma once

#include "training/folder/checkpoint.hpp"
#include "training/programs/programs.hpp"

namespace tenon::training {

runs::NamedTexts take_snapshot(const Programs& programs, const Task& task);

// Whether the model's own tensors among them hold neither NaN nor infinity.
bool has_finite_weights(const runs::NamedTexts& states, const Plan& plan);

// Fails unless the states are this job's. `name` is the checkpoint's.
void check_snapshot(const runs::NamedTexts& states, const Task& task, const Plan& plan,
                    const std::string& name);

// After `initialise`. If `place`, the steps done of the epoch in hand, is not 0, it also starts
// that epoch and moves there.
void restore_snapshot(const runs::NamedTexts& states, const Programs& programs, const Task& task,
                      int64_t place);

// A snapshot's state of F32.
std::vector<float> as_floats(const std::string& bytes);

}  // namespace tenon::training
