// Whose each image is: by the folder that it lies in, or by a table of ids.
#pragma once

#include "images/tree.hpp"
#include "unit_ids.hpp"

namespace tenon::data {

// By the options "unit" and "unit_table". The table's path starts from `source`.
std::vector<UnitId> image_units(const ImageFiles& files, const std::string& source, Options options,
                                Dataset dataset);

}  // namespace tenon::data
