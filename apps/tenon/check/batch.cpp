#include "check/batch.hpp"

namespace tenon::conformance {

PrivateBatch build_batch(Graph graph, const Usage& usage, int64_t count) {
  PrivateBatch batch;
  const auto per_sample = [&](const std::string& name, tenon_dtype dtype, const Shape& shape) {
    require(!shape.empty() && shape[0] == count, "'", name, "' has no row for each sample");
    batch.sample_names.push_back(name);
    return batch.samples.emplace_back(state(graph, name, dtype, shape));
  };
  const auto parameter = [&](const std::string& name, const Shape& shape) {
    batch.parameter_names.push_back(name);
    return batch.parameters.emplace_back(state(graph, name, TENON_F32, shape));
  };
  per_sample(kRowsState, TENON_I32, {count});
  if (usage.example().padded) per_sample(kLengthsState, TENON_I32, {count});
  Values inputs = usage.inputs(graph, count);
  for (size_t i = 0; i < std::min<size_t>(inputs.size(), 64); ++i) {
    if ((usage.sample_inputs() >> i & 1U) == 0) continue;
    const Shape shape = per_sample(text("input ", i), inputs[i].dtype(), inputs[i].shape()).shape();
    if (inputs[i].dtype() != TENON_F32 || (i > 0 && !usage.is_op())) continue;
    batch.scaled.push_back(inputs[i]);
    inputs[i] = inputs[i] * parameter(text("gain ", i), {shape.begin() + 1, shape.end()});
  }

  const Values& outputs = batch.outputs = usage.emit(graph, inputs, TENON_PURPOSE_TRAIN);
  for (const Node node : nodes_of(graph)) {
    require(node.op() != "tenon.assign", "it changes a variable with each batch");
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (!is_real(outputs[i].dtype())) continue;
    require(outputs[i].rank() > 0 && outputs[i].dim(0) == count,
            "its result has no row for each sample");
    const Value seed = per_sample(text("seed ", i), TENON_F32, outputs[i].shape());
    const Value terms = cast(outputs[i], TENON_F32) * seed;
    const Value part =
        reshape(sum(reshape(terms, {count, terms.elements() / count}), {1}), {count});
    batch.losses = batch.losses ? batch.losses + part : part;
  }
  const StateValues states = states_of(graph);
  for (const std::string& name : usage.parameters()) parameter(name, states.at(name).shape);
  require(!batch.parameters.empty(), "no gradient reaches its samples");
  return batch;
}

std::span<double> row_of(Tensor& tensor, int64_t row) {
  const size_t width = tensor.values.size() / tensor.shape[0];
  return std::span(tensor.values).subspan(row * width, width);
}

Clipped emit_clipping(const PrivateBatch& batch, tenon_precision precision) {
  const auto samples = handles(batch.samples);
  const auto parameters = handles(batch.parameters);
  const Value counts = state(batch.losses.graph(), kCountsState, TENON_F32, batch.losses.shape());
  const tenon_clipping clipping{sizeof(clipping),  batch.losses.get(), counts.get(),
                                samples.data(),    samples.size(),     parameters.data(),
                                parameters.size(), kMaxNorm,           precision};
  tenon_value* norms = nullptr;
  std::vector<tenon_value*> sums(parameters.size());
  check(tenon_emit_clipping(&clipping, &norms, sums.data()));
  return {norms, Values(sums.begin(), sums.end())};
}

}  // namespace tenon::conformance
