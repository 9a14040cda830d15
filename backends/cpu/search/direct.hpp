// Meeting every query with every row, by their own digits.
#pragma once

#include "search/answers.hpp"

namespace tenon::cpu {

// Roughly, in cycles.
double direct_cost(const Search& search, int64_t queries);
void search_directly(const Search& search, const RowList& queries);

// As tenon_searcher's `measure`.
void measure_all(const Rows& queries, const Rows& base, void* to, tenon_element element,
                 ThreadPool& pool);

// For a count of 1, once the indices are written: the distances, the inertias and `found`.
void measure_found(const Search& search);

}  // namespace tenon::cpu
