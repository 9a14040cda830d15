// Searching by products on the tensor cores, and settling only what their bounds leave in doubt.
#pragma once

#include "search/rounded.hpp"

namespace tenon::cuda {

// For a count of 1. Writes each query's nearest row of each set, and lists those whose second is
// not clearly farther, each with the bar that its nearest row's lower bound does not exceed.
void rank_nearest(Queue& queue, const Search& search, const Rounded::View& queries,
                  const Rounded::View& base, const Doubts& doubts);
// What it takes for each query.
int64_t ranking_bytes(const Queue& queue, const Search& search, int64_t queries);

// For a base of one set. Each query lists the rows whose lower bounds do not exceed its bar, and
// those are measured. Without `bars`, they start open and fall as ever more of the base is seen.
// Queries whose lists overflow are added to `hard`, whose first number is their count.
void search_by_shortlists(Queue& queue, const Search& search, const Rounded::View& queries,
                          const Rounded::View& base, const float* bars, int32_t* hard);
int64_t shortlist_bytes(const Search& search);

}  // namespace tenon::cuda
