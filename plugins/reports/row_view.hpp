// A sample of a table's rows in two dimensions, coloured by cluster.
#pragma once

#include <string>

#include "tenon/report.h"

namespace tenon::reports {

// Under cosine it shows the rows' directions.
std::string row_view(const tenon_clustering_report& clustering);

}  // namespace tenon::reports
