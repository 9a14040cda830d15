// The workloads that time k-means and the neighbour search, on Gaussian points.
#pragma once

#include "job.hpp"
#include "tenon/search.h"

namespace tenon::app {

struct PointWorkload {
  const char* name;
  int64_t rows;
  int64_t columns;
  int64_t k;
  int64_t restarts;  // zero for a neighbour search
  tenon_metric metric = TENON_METRIC_EUCLIDEAN;
};

// Null if the name may be another workload's.
const PointWorkload* find_point_workload(const std::string& name, const Arguments& arguments);

Json time_points(const PointWorkload& workload, const Context& context, const Arguments& arguments,
                 int64_t repeats);

}  // namespace tenon::app
