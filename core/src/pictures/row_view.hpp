// A sample of a table's rows in two dimensions, coloured by cluster.
#pragma once

#include <span>
#include <string>

#include "clustering/search/row_source.hpp"

namespace tenon::pictures {

// `labels` are those of all rows. Under cosine it shows the rows' directions.
std::string row_view(const search::RowSource& source, std::span<const int32_t> labels,
                     tenon_metric metric);

}  // namespace tenon::pictures
