// The metrics of [test]: their statistics are added up on the device, and finished on the host.
#pragma once

#include "base/run_files/history.hpp"
#include "privacy/step/noisy_metrics.hpp"
#include "training/steps/batches.hpp"

namespace tenon::training {

// For a chunk of the test set. `counts` is as for MetricSums, and `secrets` as in JobValues.
void add_test_metrics(model::Builder& builder, const Task& task, const Forward& pass, Value counts,
                      Value secrets);

// Before a pass over the test set.
void clear_test_metrics(const Session& session, const recipe::Job& job);

// Their names, with NaN. For secret rows each is followed by the deviation of its noise.
std::vector<runs::Metric> no_test_metrics(const Task& task);

// After that pass, on every rank. `widths` are the metrics' numbers of statistics, and `release` is
// given if the test set is secret.
std::vector<runs::Metric> read_test_metrics(const Session& session, const Task& task,
                                            const Shape& widths, const privacy::Release* release);

}  // namespace tenon::training
