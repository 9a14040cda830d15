// A model of a private step's cost, for choosing its micro-batch.
#pragma once

#include "training/steps/step.hpp"

namespace tenon::training {

// The slots in this rank's micro-batch that make a step quickest on this device. They follow from
// the model and the expected batch size, and change the result by rounding only.
int64_t best_slots(AttrsView device, const Task& task, const Plan& plan, const ModelFacts& model);

}  // namespace tenon::training
