// A clustering as one HTML page.
#pragma once

#include <string>

#include "tenon/report.h"

namespace tenon::reports {

std::string cluster_page(const tenon_clustering_report& clustering);

}  // namespace tenon::reports
