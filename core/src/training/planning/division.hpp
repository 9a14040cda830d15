// Dividing a job's batches among its ranks.
#pragma once

#include "training/planning/compiler.hpp"

namespace tenon::training {

// Sets work.division and work.mixed_devices, while the data is still on the host. Unlike devices
// are timed on the model's forward and backward pass.
void divide_batches(const Target& target, Workload& work, int64_t batch_size);

// A private micro-batch's slots on all ranks together, in which none has more than its `own`.
int64_t slots_together(const Workload& work, int64_t own);

// As plan_programs, with the micro-batch of the rank that has the least room.
Programs plan_together(const Target& target, Workload& work, Sizes sizes);

}  // namespace tenon::training
