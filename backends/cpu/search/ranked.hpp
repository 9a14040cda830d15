// Searching by narrow products, and settling only what their bounds leave in doubt.
#pragma once

#include "search/answers.hpp"
#include "search/rounded.hpp"

namespace tenon::cpu {

// Writes each query's nearest row of each set, where the second is clearly farther. Gives the other
// queries, set by set. `kept` has all the queries in the base's centring, or is null.
std::vector<std::vector<int32_t>> rank_nearest(const Search& search, const Rounded& base,
                                               const Rounded* kept);

// For a base of one set. Gives how many queries had more contenders than a shortlist holds.
int64_t search_by_shortlists(const Search& search, const Rounded& base, const RowList& queries);

}  // namespace tenon::cpu
