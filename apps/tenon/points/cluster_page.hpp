// The report.html of a clustering.
#pragma once

#include "points/setup.hpp"

namespace tenon::app {

// `report` is the command's, with the keys of the run that gave `labels`.
void write_cluster_page(const std::string& path, bool replace, const ChosenDevice& device,
                        const tenon_cluster_job& job, const std::vector<int32_t>& labels,
                        const Json& report);

}  // namespace tenon::app
