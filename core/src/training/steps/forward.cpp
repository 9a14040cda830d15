#include "training/steps/forward.hpp"

#include "compiler/graph/naming.hpp"
#include "runtime/states.hpp"
#include "data/given_tensors.hpp"
#include "training/steps/parallel_step.hpp"

namespace tenon::training {
namespace {

Value gather_rows(const std::string& name, const Column& column, Value rows) {
  return gather(state(rows.graph(), name, column.dtype, column.shape), rows);
}

Value changed(model::Builder& builder, std::span<const recipe::LayerUse> layers, Value raw,
              const std::string& place) {
  const Value result = builder.layers(layers, raw);
  require(result.dtype() == raw.dtype() && result.shape() == raw.shape(), place,
          ": 'augment' and 'views' must keep a batch ", dtype_name(raw.dtype()), " ", raw.shape(),
          ", as it is in the data, but give ", dtype_name(result.dtype()), " ", result.shape());
  return result;
}

}  // namespace

Value mean_of_views(model::Builder& builder, const recipe::Job& job, const Decoder& decoder,
                    Value raw) {
  Value total;
  for (const recipe::LayerUse& view : job.test_views) {
    // Equal views are one node, so a repeat only adds weight.
    const Value inputs = changed(builder, {&view, 1}, raw, view.title);
    const Value output = builder.layers(job.layers, decoder.decode(inputs));
    total = total ? total + output : output;
  }
  return total / std::ssize(job.test_views);
}

Forward forward(model::Builder& builder, const Workload& work, const Split& split, Value rows,
                Augment augment) {
  const Naming naming(rows.graph(), "data");
  const recipe::Job& job = work.job;
  Value inputs = work.window.streams(split)
                     ? work.window.take(rows.graph(), split.inputs, rows.dim(0))
                     : gather_rows(split.inputs_state(), split.inputs, rows);
  const bool are_tokens = inputs.dtype() == TENON_I32 && inputs.rank() == 2;
  if (are_tokens && work.mechanism) {
    inputs = select(less(full_like(inputs, -1), reshape(rows, {rows.dim(0), 1})), inputs, -1);
  }
  const Value gathered = inputs;
  const int64_t views = augment == Augment::kYes ? job.loss.calls.views : 0;
  if (views > 0) {
    builder.set_views(views);
    Shape shape = inputs.shape();
    shape[0] *= views;
    inputs =
        reshape(broadcast(reshape(inputs, {inputs.elements()}), {views, inputs.elements()}), shape);
  }
  if (augment == Augment::kYes) inputs = changed(builder, job.data.augment, inputs, job.data.place);
  if (are_tokens) builder.set_tokens(inputs, work.data.vocabulary);
  const Decoder decoder(job.data, split.inputs);
  const Value single = builder.layers(job.layers, decoder.decode(inputs));
  const bool in_views = augment == Augment::kTestViews && !job.test_views.empty();
  const Value output = in_views ? mean_of_views(builder, job, decoder, inputs) : single;
  if (job.is_self_supervised()) {
    return {gathered, output, {}, views > 0 ? losses_of_views(builder, job, output) : Value()};
  }
  require(!work.data.has_classes() || output.rank() == 2, job.layers.back().title, " gives ",
          output.shape(), ", but the model must end with [batch, classes]",
          output.rank() == 3 ? "; add mean_tokens before the last dense layer" : "");
  const Value targets = gather_rows(split.targets_state(), split.targets, rows);
  return {gathered, output, targets, builder.losses(job.loss, output, targets), single};
}

int64_t best_chunk(AttrsView device, int64_t widest_sample) {
  constexpr int64_t kMostRows = 10000;
  constexpr int64_t kMostBytes = int64_t{256} << 20;
  // Below this, products are too short to make up for reading the weights.
  constexpr int64_t kFewestCachedRows = 32;
  const int64_t sample_bytes = widest_sample * element_bytes(TENON_F32);
  int64_t rows = std::clamp<int64_t>(kMostBytes / sample_bytes, 1, kMostRows);
  if (device.has("cache_bytes")) {
    // A layer's input and output should both stay in the cache.
    const int64_t cached = device.integer("cache_bytes") / (2 * sample_bytes);
    rows = std::min(rows, std::max(cached, kFewestCachedRows));
  }
  return rows;
}

void upload_data(const Session& session, Workload& work) {
  Decoder(work.job.data, work.data.train.inputs).upload(session);
  for (Split* split : {&work.data.train, &work.data.test}) {
    // No program reads streamed inputs whole, and a self-supervised job may read no targets.
    for (const auto& [name, column] : {std::pair(split->inputs_state(), &split->inputs),
                                       std::pair(split->targets_state(), &split->targets)}) {
      if (state_bytes(*session.get(), name) == 0) continue;
      if (column->on_device) {
        converter_of(*column).copy(tensor_rows(*split), session, name);
        column->on_device.reset();
      } else {
        move_to_device(session, name, *column);
      }
    }
  }
}

}  // namespace tenon::training
