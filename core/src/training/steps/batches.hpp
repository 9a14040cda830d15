// From row numbers to a batch, and from the host's rows to the device's.
#pragma once

#include "model/forward.hpp"
#include "training/steps/workload.hpp"

namespace tenon::training {

using model::Augment;
using model::Forward;

// A row outside the split is all zeros or, in a private job's tokens, all padding.
Forward forward(model::Builder& builder, const Workload& work, const Split& split, Value rows,
                Augment augment);

// Writes the states that `forward` reads, and lets go of the host's rows that are not streamed.
void upload_data(const Session& session, Workload& work);

}  // namespace tenon::training
