// A run's progress: a line for each epoch, and between those a bar or, in a log, a rare line.
#pragma once

#include <string>

#include "commands.hpp"
#include "tenon/train.h"

namespace tenon::app {

std::string format_metric(const std::string& name, double value);
// The value alone: "n/a" for NaN, and with its noise's deviation unless that is NaN.
std::string format_score(const std::string& name, double value, double deviation);

// The test set's scores among a JSON object's keys, as in "test accuracy 90.46% (majority class
// 90.46%), loss 0.3150, auroc 0.5000".
std::string format_test_scores(const Json& scores);

class ProgressDisplay {
 public:
  // The seconds between the updates that it wants within an epoch.
  double interval() const;
  void show(const tenon_progress& progress);

 private:
  double last_line_seconds_ = 0;
};

}  // namespace tenon::app
