// The key `unit`, which says whose each row is. [data] and [privacy] may both have it.
#pragma once

#include "recipe/job.hpp"

namespace tenon::recipe {

// The unit of privacy, unless the recipe names another.
constexpr const char* kRowUnit = "row";

// [data], with the unit of [privacy] even where that table is not enabled.
Setting data_with_unit(const Setting& root);
// Empty if that [data] has none. Else the source must have an option of that name.
std::string read_unit(const Setting& data, const Offering<tenon_data_source>& source);
// Once the job has its data and its privacy.
void read_rows_per_unit(const Setting& root, Job& job);

}  // namespace tenon::recipe
