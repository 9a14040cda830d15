// What a plain run takes from its training rows. `is_held` marks the others.
#pragma once

#include "typed/kinds.hpp"

namespace tenon::data {

// For the features that list none. Gives whether there was such a one.
bool find_categories(const Sheet& sheet, const std::vector<uint8_t>& is_held, Inputs& inputs);

// Flags each feature that a row lacks. Gives whether that changed one.
bool find_missing(const Sheet& sheet, const std::vector<uint8_t>& is_held, Inputs& inputs);

// Of the cells that are there. A constant feature is only centred.
void find_scales(const Sheet& sheet, const std::vector<uint8_t>& is_held, Inputs& inputs);

}  // namespace tenon::data
