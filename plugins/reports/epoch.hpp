// What the curves are drawn from.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace tenon::reports {

// It is the same in every epoch, so it gets no curve.
constexpr const char* kMajorityShare = "test_majority_share";

struct Metric {
  std::string name;
  double value = 0;
  double deviation = 0;  // of its noise
};

struct Epoch {
  int64_t number = 0;
  std::vector<Metric> metrics;
};

// "train_loss" and "test_loss" are one quantity, and share a chart.
struct MetricName {
  explicit MetricName(std::string_view name) : quantity(name) {
    for (const std::string_view prefix : {"train_", "test_"}) {
      if (!name.starts_with(prefix)) continue;
      split = prefix.substr(0, prefix.size() - 1);
      quantity = name.substr(prefix.size());
    }
  }

  std::string quantity;
  std::string split;  // may be empty
};

}  // namespace tenon::reports
