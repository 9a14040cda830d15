// What several ranks add to a step's graph. In a job of one rank these add nothing.
#pragma once

#include "model/assignments.hpp"
#include "tenon/collective.hpp"
#include "training/steps/plan.hpp"

namespace tenon::training {

// This rank's share of a batch, or of a micro-batch, of that many rows.
tenon_share share_of(const Plan& plan, int64_t rows);

// Of a value with an element for each row of the whole batch.
inline Value own_part(const tenon_share& share, Value x) {
  return is_shared(share) ? slice(x, 0, share.first, share.count) : x;
}

// For what the layers assign, such as running statistics: a real number becomes the ranks' mean,
// weighted by their shares, and any other rank 0's.
void merge_layer_states(const tenon_share& share, model::Assignments& next);

// Replaces each parameter's gradient by its sum over the ranks.
void sum_over_ranks(const ranks::Division& division, Values& gradients);

// Devices of different kinds round an update differently, so all take rank 0's model. Their
// optimizers' states then differ in their last bits, but only rank 0's has any effect.
void take_first_ranks_model(model::Assignments& next);

}  // namespace tenon::training
