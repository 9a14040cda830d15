// A stored array as a row source: its rows stay where they are, and are converted as they are read.
#pragma once

#include <optional>

#include "tables/stored_array.hpp"
#include "tenon/plugin.hpp"

namespace tenon::data {

// Gives rows of U8, I32 or F32. With `channels_first`, the array's second axis becomes their last.
ReadRows row_reader(const StoredArray& array, tenon_dtype dtype, bool channels_first = false);

// The first row with a NaN or a value outside [least, most]. It takes one pass, or none where the
// type has no such value.
std::optional<int64_t> find_row_outside(const StoredArray& array, double least, double most,
                                        Dataset dataset);

}  // namespace tenon::data
