#include "model/forward.hpp"

#include "compiler/graph/naming.hpp"
#include "data/decoder.hpp"
#include "tenon/collective.hpp"

namespace tenon::model {
namespace {

// All rows once for each view, or as they are if there are no views.
Value repeated(Value rows, int64_t views) {
  if (views == 0) return rows;
  Shape shape = rows.shape();
  shape[0] *= views;
  return reshape(broadcast(reshape(rows, {rows.elements()}), {views, rows.elements()}), shape);
}

void offer_extras(Builder& builder, const Batch& batch, int64_t views) {
  for (const Column& column : batch.split().extras) {
    Value rows = repeated(batch.of(column), views);
    if (column.kind == TENON_KIND_PIXELS) rows = cast(rows, TENON_F32) * (1.0 / 255);
    if (column.has_tokens())
      builder.set_sequence(rows, Sequence::of_tokens(rows, column.vocabulary));
    builder.offer_column(column.name, rows);
  }
}

Value augmented(Builder& builder, std::span<const recipe::LayerUse> layers, Value raw,
                const std::string& place) {
  const Value result = builder.layers(layers, raw);
  require(result.dtype() == raw.dtype() && result.shape() == raw.shape(), place,
          ": 'augment' and 'views' must keep a batch ", dtype_name(raw.dtype()), " ", raw.shape(),
          ", as it is in the data, but give ", dtype_name(result.dtype()), " ", result.shape());
  return result;
}

Value apply_layers(Builder& builder, const recipe::Job& job, const Column& inputs, Value raw) {
  if (inputs.has_tokens()) builder.set_sequence(raw, Sequence::of_tokens(raw, inputs.vocabulary));
  return builder.layers(job.layers, Decoder(job.data, inputs).decode(raw));
}

// This rank's losses, where each depends on all ranks' views. The loss gets them in the order in
// which one rank would have them.
Value losses_of_views(Builder& builder, const recipe::Job& job, Value output) {
  const tenon_share& share = builder.share();
  if (!is_shared(share)) return builder.losses(job.loss, output, {});
  const int64_t views = job.loss.calls.views;
  Shape shape = output.shape();
  const Value own = reshape(output, {views, share.count, output.elements() / shape[0]});
  shape[0] = views * share.total;
  const Value all = reshape(all_sum(share, among_all(share, own, 1)), shape);
  return slice(builder.losses(job.loss, all, {}), 0, share.first, share.count);
}

void require_score_for_each_class(const recipe::Job& job, Value output, Value labels) {
  const Shape shape = output.shape();
  if (Shape(shape.begin(), shape.end() - 1) == labels.shape()) return;
  require(labels.rank() == 1, job.layers.back().title, " gives ", shape, ", but the labels are ",
          labels.shape(), ", so the model must end with those axes and then the classes",
          labels.shape() == shape ? ". If they are meant as one-hot rows, one of them is not; "
                                    "classes_per = \"row\" under [data] finds it"
                                  : "");
  fail(TENON_ERROR_INPUT, job.layers.back().title, " gives ", shape,
       ", but the model must end with [batch, classes]",
       output.rank() == 3 ? "; add mean_tokens before the last dense layer" : "");
}

}  // namespace

Batch::Batch(const Split& split, const std::function<Value(const Column&)>& read) : split_(&split) {
  for (const Column* column : split.columns()) rows_[column->name] = read(*column);
}

Values Batch::columns() const {
  Values all;
  for (const auto& [name, rows] : rows_) all.push_back(rows);
  return all;
}

Value apply_model(Builder& builder, const recipe::Job& job, const Batch& batch) {
  offer_extras(builder, batch, 0);
  return apply_layers(builder, job, batch.split().inputs, batch.inputs());
}

Value mean_of_views(Builder& builder, const recipe::Job& job, const Batch& batch) {
  offer_extras(builder, batch, 0);
  Value total;
  for (const recipe::LayerUse& view : job.test_views) {
    // Equal views are one node, so a repeat only adds weight.
    const Value inputs = augmented(builder, {&view, 1}, batch.inputs(), view.title);
    const Value output = apply_layers(builder, job, batch.split().inputs, inputs);
    total = total ? total + output : output;
  }
  const Value mean = total / std::ssize(job.test_views);
  builder.set_sequence(mean, builder.sequence_of(builder.outputs().at(job.layers.back().path)));
  return mean;
}

void score(Builder& builder, const recipe::Job& job, Forward& forward) {
  const Value targets = forward.batch.targets();
  const bool has_labels = forward.batch.split().targets.kind == TENON_KIND_CLASSES;
  if (has_labels) require_score_for_each_class(job, forward.output, targets);
  forward.losses = builder.losses(job.loss, forward.output, targets);
  if (!has_labels) return;
  const auto hits_of = [&](Value output) {
    return reshape(builder.statistics(job.accuracy, output, targets), {targets.dim(0)});
  };
  forward.hits = hits_of(forward.output);
  forward.single_hits = hits_of(forward.single_output);
}

Forward forward(Builder& builder, const recipe::Job& job, const Batch& batch, Augment augment) {
  const Naming naming(batch.inputs().graph(), "data");
  Forward result{batch};
  const int64_t views = augment == Augment::kYes ? job.loss.calls.views : 0;
  if (augment == Augment::kYes) {
    builder.set_views(views);
    offer_extras(builder, batch, views);
    const Value inputs =
        augmented(builder, job.data.augment, repeated(batch.inputs(), views), job.data.place);
    result.single_output = apply_layers(builder, job, batch.split().inputs, inputs);
  } else {
    result.single_output = apply_model(builder, job, batch);
  }
  const bool in_views = augment == Augment::kTestViews && !job.test_views.empty();
  result.output = in_views ? mean_of_views(builder, job, batch) : result.single_output;
  if (!job.is_self_supervised()) score(builder, job, result);
  if (views > 0) result.losses = losses_of_views(builder, job, result.output);
  return result;
}

double finish_metric(const recipe::MetricUse& metric, const std::vector<double>& means) {
  double value = means.at(0);
  if (metric.calls.finish == nullptr) return value;
  const tenon_status status = guard([&] {
    call_plugin("it", [&] {
      return metric.calls.finish(metric.self.get(), &metric.options, means.data(), means.size(),
                                 &value);
    });
  });
  if (status != TENON_OK) fail(status, metric.title, ": ", host->last_error());
  return value;
}

}  // namespace tenon::model
