// What several ranks add to a step's graph. In a job of one rank these add nothing.
#pragma once

#include "tenon/collective.hpp"
#include "training/steps/workload.hpp"

namespace tenon::training {

// This rank's share of a batch, or of a micro-batch, of that many rows.
tenon_share share_of(const Workload& work, int64_t rows);

// Of a value with an element for each row of the whole batch.
inline Value own_part(const tenon_share& share, Value x) {
  return is_shared(share) ? slice(x, 0, share.first, share.count) : x;
}

// This rank's losses, where each depends on all ranks' views. The loss gets them in the order in
// which one rank would have them.
Value losses_of_views(model::Builder& builder, const recipe::Job& job, Value output);

// Makes the assignments that the builder has held back from the layers, such as running statistics:
// a real number becomes the ranks' mean, weighted by their shares, and any other rank 0's.
void merge_layer_states(model::Builder& builder);

// Replaces each parameter's gradient by its sum over the ranks.
void sum_over_ranks(const Workload& work, Values& gradients);
// As `update`, for gradients that all ranks have alike.
void update_alike(Graph graph, model::Builder& builder, const Workload& work, Values gradients);
// As `update`, with the sums of all ranks' gradients.
void update_together(Graph graph, model::Builder& builder, const Workload& work, Values gradients);

}  // namespace tenon::training
