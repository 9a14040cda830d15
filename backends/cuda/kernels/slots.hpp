// Chooses a library's kernel that gives a sample the same bits in every slot. One that shares out
// the depth tile by tile, as stream-K does, sums in different orders.
#pragma once

#include <functional>

#include "kernels/trial.hpp"

namespace tenon::cuda {

// Gives a kernel by its rank, or null if that one does not fit.
using Candidates = std::function<std::unique_ptr<Kernel>(size_t)>;

// The first of `count` that passes, wherever of `placements` the samples lie. `library` is for the
// error if none does.
std::unique_ptr<Kernel> first_alike_in_all_slots(Node node,
                                                 const std::vector<Placement>& placements,
                                                 const char* library, size_t count,
                                                 const Candidates& candidates);

}  // namespace tenon::cuda
