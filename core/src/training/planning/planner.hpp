// Fitting a job into a device's memory.
#pragma once

#include "training/planning/compiler.hpp"

namespace tenon::training {

// Compiles the job in the first of these ways that fits, and allocates:
//   as `wanted` says; with smaller chunks for evaluation; with inputs streamed from the host; and
//   all of that again with ever smaller micro-batches, where those give the same update.
// The programs' plan has the window. If nothing fits it fails, or in a dry run sets the programs'
// `shortfall`.
Programs plan_programs(const Target& target, const Task& task, const Plan& plan,
                       const Sizes& wanted);

}  // namespace tenon::training
