// Handing a table's inputs to the host.
#pragma once

#include "typed/kinds.hpp"

namespace tenon::data {

// Whether the features are numbers that float32 holds well before they are scaled. The host then
// scales them, so that an array of them serves as well as the table.
bool are_plain(const std::vector<Feature>& features);

// With `reports_others`, a warning counts the cells that are none of their column's categories.
void add_inputs(const Sheet& sheet, const Inputs& inputs, bool is_plain, bool reports_others,
                tenon_split split, Dataset dataset);

// Of `count` slots from `first`, none of whose cells may be missing. `offsets`, if there are any,
// are subtracted from them.
void add_numbers(const Sheet& sheet, size_t first, size_t count, const DataColumn& column,
                 const std::string& advice, Dataset dataset,
                 const std::vector<double>& offsets = {});

}  // namespace tenon::data
