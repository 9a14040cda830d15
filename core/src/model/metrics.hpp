// From what the device found for a metric to its values.
#pragma once

#include "base/run_files/history.hpp"
#include "data/labels.hpp"

namespace tenon::model {

constexpr const char* kMajorityMetric = "test_majority_share";

// Either the means of a metric's statistics, or the rows that it kept.
struct MetricTotals {
  std::vector<double> means{};
  double deviation = 0;  // of each mean's noise
  std::vector<float> kept{};
  int64_t width = 0;  // of a kept row
};

struct MetricResult {
  // The metric's own and then, if it has them, each class's. Those that are undefined are NaN.
  std::vector<runs::Metric> values;
  std::optional<runs::Curve> curve{};
};

// The values' names, with NaN.
MetricResult no_result(const recipe::MetricUse& metric, const Labelling& labelling);
MetricResult finish_metric(const recipe::MetricUse& metric, const Labelling& labelling,
                           const MetricTotals& totals);

// Refuses a test set of which the host would have to keep too much.
void require_room_to_keep(const recipe::MetricUse& metric, int64_t rows, int64_t width);

}  // namespace tenon::model
