// What a job's training programs are built from.
#pragma once

#include "data/dataset.hpp"
#include "data/window.hpp"
#include "model/variables.hpp"
#include "privacy/mechanism.hpp"
#include "runtime/ranks/division.hpp"

namespace tenon::training {

// Each part is settled once, in this order, and only the window is changed while a plan is sought.
struct Workload {
  recipe::Job job;
  Data data;
  std::optional<privacy::Mechanism> mechanism;  // if the job is private
  model::Variables variables;
  ranks::Division division;
  bool mixed_devices = false;  // the ranks' devices may round differently
  Window window;

  bool has_accuracy() const { return data.has_labels() && !job.is_self_supervised(); }
  bool is_secret(const Split& split) const { return mechanism && mechanism->covers(split); }
  // Plans are made for this many rows, so that they do not show a secret number.
  int64_t planned_rows(const Split& split) const {
    if (!is_secret(split)) return split.rows();
    return split.is_train() ? mechanism->most_train_rows : mechanism->most_held_out_rows;
  }
  int64_t planned_bytes(const Split& split, const Column& column) const {
    return planned_rows(split) * column.row_bytes();
  }
};

// How an epoch is cut into steps.
struct Batching {
  int64_t rows = 0;
  int64_t size = 0;           // at most `rows`
  int64_t poisson_steps = 0;  // if not 0, the steps are these, and `size` is their divisor

  int64_t full_steps() const { return rows / size; }
  int64_t last_size() const { return rows % size; }  // 0 if there is no short batch
  int64_t steps() const { return poisson_steps > 0 ? poisson_steps : (rows + size - 1) / size; }
};

}  // namespace tenon::training
