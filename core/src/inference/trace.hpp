// A saved model's graph for one size of batch, in evaluation mode.
#pragma once

#include "compiler/graph/graph.hpp"
#include "inference/saved_model.hpp"
#include "model/forward.hpp"

namespace tenon::inference {

constexpr const char* kBatchPrefix = "batch/column/";

// Each size of batch has states of its own, and so has each other shape of the inputs' `sample`.
inline std::string batch_state(const std::string& column, int64_t rows, const Shape& sample = {}) {
  return text(kBatchPrefix, column, "/", rows, sample.empty() ? "" : text(sample));
}

class Trace {
 public:
  // Pixels may come as F32 from 0 to 1. With `found`, the model is built as for initialising, to
  // find its variables. `sample` replaces the shape of the training's inputs.
  Trace(const SavedModel& saved, int64_t rows, tenon_dtype dtype, model::Variables* found = nullptr,
        const Shape& sample = {});

  Graph graph() const { return graph_; }
  // The mean over the recipe's test views, if it has any.
  Value output();
  // Likewise, but without the recipe's `target_offset`.
  Value output_from_offset();
  // [N, D], without views, so ask for it first. No name means the default layer.
  Value embedding(const std::string& layer) const;
  // Against the targets' state.
  model::Forward scored();
  Value losses() { return scored().losses; }
  // Of such a pass: the rows that the metric keeps, if it does, or else its statistics.
  Value statistics(const recipe::MetricUse& metric, const model::Forward& pass);
  int64_t widest_sample() const { return builder_.widest_sample(); }
  // The layer that emitted the node, for messages.
  std::string author(const tenon_node& node) const;

  // What a "tenon.state" node holds; null for a batch of a column.
  const std::vector<float>* contents(const tenon_node& state) const;

 private:
  // In the units in which the model learns.
  Value scaled_output();

  const SavedModel& saved_;
  OwnedGraph graph_;
  model::Builder builder_;
  Split columns_;
  model::Batch batch_;
  model::Weights decoding_;
  Value output_;
};

}  // namespace tenon::inference
