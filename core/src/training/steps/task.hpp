// What is to be trained, on any device.
#pragma once

#include "data/dataset.hpp"
#include "model/forward.hpp"
#include "privacy/mechanism.hpp"

namespace tenon::training {

struct Task {
  recipe::Job job;
  Data data;
  std::optional<privacy::Mechanism> mechanism;  // if the job is private

  bool has_accuracy() const { return model::classifies(job, data.train.targets); }
  bool is_secret(const Split& split) const { return mechanism && mechanism->covers(split); }
  // Whether the metric gets every test sample's own row, and not their sums.
  bool keeps_rows(const recipe::MetricUse& metric) const {
    return metric.calls.keep != nullptr && !is_secret(data.test);
  }
  // Plans are made for this many rows, so that they do not show a secret number.
  int64_t planned_rows(const Split& split) const {
    if (!is_secret(split)) return split.rows();
    return planned_samples(split) * mechanism->settings.rows_per_unit;
  }
  // Of a secret split.
  int64_t planned_samples(const Split& split) const {
    return split.is_train() ? mechanism->most_train_rows : mechanism->most_held_out_rows;
  }
  int64_t planned_bytes(const Split& split, const Column& column) const {
    return planned_rows(split) * column.row_bytes();
  }
};

}  // namespace tenon::training
