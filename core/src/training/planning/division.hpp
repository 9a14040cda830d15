// Dividing a job's batches among its ranks.
#pragma once

#include "training/planning/compiler.hpp"

namespace tenon::training {

// Sets work.division and work.mixed_devices, while the data is still on the host. Unlike devices
// are timed on the model's forward and backward pass.
void divide_batches(const Target& target, Workload& work, int64_t batch_size);

// As plan_programs, with the micro-batch of the rank that has the least room. In a private
// job each rank has its own.
Programs plan_together(const Target& target, Workload& work, Sizes sizes);

}  // namespace tenon::training
