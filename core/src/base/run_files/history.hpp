// What a run has done so far.
#pragma once

#include <cmath>
#include <cstdint>
#include <string>
#include <vector>

namespace tenon::runs {

struct Metric {
  std::string name;
  double value = 0;
};

// Such as a ROC curve. Both axes run from 0 to 1.
struct Curve {
  std::string metric;
  std::string title;
  std::string x_name;
  std::string y_name;
  std::vector<double> x;
  std::vector<double> y;
};

// An epoch as it ended. What it does not have is NaN.
struct Epoch {
  int64_t number = 0;  // from 1
  int64_t step = 0;    // the steps since the run began
  double seconds = 0;  // likewise
  double train_loss = NAN;
  double train_accuracy = NAN;
  double test_loss = NAN;
  double test_accuracy = NAN;
  // A private run treats those that do not start with "train_" as metrics of the test set.
  std::vector<Metric> extra{};
  double epsilon = NAN;  // infinite in a private run without a guarantee

  std::vector<Metric> metrics() const {
    std::vector<Metric> all{{"train_loss", train_loss},
                            {"train_accuracy", train_accuracy},
                            {"test_loss", test_loss},
                            {"test_accuracy", test_accuracy}};
    all.insert(all.end(), extra.begin(), extra.end());
    return all;
  }
};

// A resumed run's times include those of its earlier attempts, up to their checkpoints.
struct History {
  std::vector<Epoch> epochs;
  std::vector<Curve> curves;  // of the latest test
  int64_t steps_done = 0;
  int64_t drawn_rows = 0;     // by the epoch in hand, in a private run without noise
  int64_t unspent_steps = 0;  // of that epoch, which can pay for its metrics in a run with noise
  int64_t scored_step = 0;    // at which the metrics of secret test rows were last released
  double seconds = 0;
  double train_seconds = 0;
  double evaluate_seconds = 0;
  double save_seconds = 0;
  double busy_seconds = 0;
  // Between host and device, saving aside, in one epoch of the latest attempt.
  uint64_t most_epoch_traffic = 0;
};

}  // namespace tenon::runs
