// Telling the host whose each row is.
#pragma once

#include <array>

#include "tables/sheet.hpp"

namespace tenon::data {

// A hash, so that an id's numbers depend on no other row. Python's `units` makes the same.
using UnitId = std::array<int32_t, 4>;

Option unit_column_option();

// Letter case and the spelling of a number make no difference.
UnitId unit_id(std::string_view name);
// For a slot of words, none of which may be missing.
std::vector<UnitId> unit_ids(const Sheet& sheet, size_t slot);

// Of the training split.
void add_unit_ids(const std::vector<UnitId>& ids, const std::string& origin, Dataset dataset);

}  // namespace tenon::data
