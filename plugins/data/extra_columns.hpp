// Columns beside the inputs and the targets, which layers and losses ask for by name.
#pragma once

#include "tenon/plugin.hpp"

namespace tenon::data {

Option extra_columns_option();
// As the recipe spells them.
std::vector<std::string> extra_column_names(Options options);

}  // namespace tenon::data
