// From row numbers to a batch, and from the host's rows to the device's.
#pragma once

#include "model/forward.hpp"
#include "training/steps/plan.hpp"
#include "training/steps/task.hpp"

namespace tenon::training {

using model::Augment;
using model::Forward;

// A row outside the split is all zeros or, in a private job's tokens, all padding.
Forward forward(model::Builder& builder, const Task& task, const Plan& plan, const Split& split,
                Value rows, Augment augment);

// Writes the states that `forward` reads, and lets go of the host's rows that are not streamed.
void upload_data(const Session& session, Task& task);

}  // namespace tenon::training
