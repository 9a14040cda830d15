// Dividing a job's batches among its ranks.
#pragma once

#include "training/planning/compiler.hpp"

namespace tenon::training {

// Sets plan.division and plan.mixed_devices, while the data is still on the host. Unlike devices
// are timed on the model's forward and backward pass.
void divide_batches(const Target& target, const Task& task, Plan& plan, int64_t batch_size);

// As plan_programs, with the micro-batch of the rank that has the least room. In a private
// job each rank has its own.
Programs plan_together(const Target& target, const Task& task, const Plan& plan, Sizes sizes);

}  // namespace tenon::training
