// From a batch of columns to losses: augmenting, decoding, the layers and the loss. Training,
// evaluation, prediction and export all build their graphs here, and differ only in where the batch
// comes from.
#pragma once

#include "data/split.hpp"
#include "model/builder.hpp"

namespace tenon::model {

// Some rows of each of a split's columns, as they are stored.
class Batch {
 public:
  // `split` gives the columns' names and types, and must outlive it.
  Batch(const Split& split, const std::function<Value(const Column&)>& read);

  const Split& split() const { return *split_; }
  Value of(const Column& column) const { return rows_.at(column.name); }
  Value inputs() const { return of(split_->inputs); }
  Value targets() const { return of(split_->targets); }
  // All that a graph knows of the samples.
  Values columns() const;

 private:
  const Split* split_;
  std::map<std::string, Value> rows_;
};

enum class Augment : uint8_t { kNo, kYes, kTestViews };

struct Forward {
  Batch batch;
  Value output{};
  Value single_output{};  // without the test views
  Value losses{};         // F32 [N]; a self-supervised job has them only in training
  // F32 [N], where the targets are classes: the share of each sample's that it got right.
  Value hits{};
  Value single_hits{};
};

// The layers' output for the samples as they are.
Value apply_model(Builder& builder, const recipe::Job& job, const Batch& batch);
// Its mean over the job's test views.
Value mean_of_views(Builder& builder, const recipe::Job& job, const Batch& batch);
// Sets the losses and the hits from the outputs.
void score(Builder& builder, const recipe::Job& job, Forward& forward);

Forward forward(Builder& builder, const recipe::Job& job, const Batch& batch, Augment augment);

// A metric's value, from the means of its statistics.
double finish_metric(const recipe::MetricUse& metric, const std::vector<double>& means);

}  // namespace tenon::model
