// The metrics of [test]: the device finds their statistics, and the host finishes them.
#pragma once

#include "model/metrics.hpp"
#include "privacy/step/noisy_metrics.hpp"
#include "training/programs/programs.hpp"

namespace tenon::training {

// For a chunk of the test set. `counts` and `shares` are as for MetricSums, and `secrets` as in
// JobValues.
void add_test_metrics(model::Builder& builder, const Task& task, const Forward& pass, Value counts,
                      Value shares, Value secrets);

// Their names, with NaN. For secret rows each is followed by the deviation of its noise.
std::vector<runs::Metric> no_test_metrics(const Programs& programs, const Task& task);

// One pass over the test set. Every rank makes the same calls.
class TestPass {
 public:
  // Queues it, and waits only if a metric keeps rows.
  TestPass(const Programs& programs, const Task& task);

  struct Results {
    std::vector<runs::Metric> metrics;
    std::vector<runs::Curve> curves;
  };
  // `labelled` is the number of the test set's labels, or of its rows if each has one. `release` is
  // given if the test set is secret.
  Results finish(double labelled, const privacy::Release* release) &&;

 private:
  const Programs& programs_;
  const Task& task_;
  std::vector<std::string> kept_;  // this rank's floats, by metric
};

// For a classifier's epoch, after those of `history`. A secret share is released once, when the run
// `ends`, and comes with its deviation; until then there is none.
std::vector<runs::Metric> majority_metrics(const Programs& programs, const runs::History& history,
                                           const privacy::Release* release, bool ends);

}  // namespace tenon::training
