// tenon.recurrent as ONNX's LSTM, GRU or RNN.
#include "translator.hpp"

namespace tenon::onnx {
namespace {

Value before_reshapes(const Translator& to, Value value) {
  while (to.node_of(value).op() == "tenon.reshape") value = to.node_of(value).input(0);
  return value;
}

// The op's inputs are projected [N, T, G*H], weight [G*H, H], lengths [N] and perhaps a bias [G*H].
struct Recurrence {
  explicit Recurrence(Node node)
      : weight(node.input(1)),
        lengths(node.input(2)),
        rows(node.input(0).dim(0)),
        steps(node.input(0).dim(1)),
        units(weight.dim(1)) {}

  Value weight;
  Value lengths;
  int64_t rows;
  int64_t steps;
  int64_t units;
};

// ONNX's operators multiply their input themselves, where Tenon's op is given x w^T + b.
struct Projection {
  Value x;       // [N, T, C]
  Value weight;  // [G*H, C]
  Value bias{};
};

Projection find_projection(const Translator& to, Value projected) {
  const Graph graph = projected.graph();
  const int64_t width = projected.dim(2);
  Node node = to.node_of(before_reshapes(to, projected));
  Value bias;
  if (node.op() == "tenon.add" && node.output().dim(-1) == width) {
    const Node addend = to.node_of(node.input(1));
    if (addend.op() == "tenon.broadcast" && addend.input(0).shape() == Shape{width}) {
      bias = addend.input(0);
      node = to.node_of(before_reshapes(to, node.input(0)));
    }
  }
  if (node.op() == "tenon.matmul" && node.output().rank() == 2 && node.output().dim(1) == width &&
      !node.attrs().flag("transpose_a") && node.attrs().flag("transpose_b")) {
    const Value x = node.input(0);
    return {reshape(before_reshapes(to, x), {projected.dim(0), projected.dim(1), x.dim(1)}),
            node.input(1), bias};
  }
  const Shape square{width, width};
  return {projected, equal(iota(graph, TENON_F32, square, 0), iota(graph, TENON_F32, square, 1))};
}

struct Operator {
  const char* name;
  Shape gates;  // PyTorch's blocks, in ONNX's order
  Attributes attributes{};
};

Operator operator_for(const std::string& cell) {
  if (cell == "lstm") return {"LSTM", {0, 3, 1, 2}};
  if (cell == "gru") return {"GRU", {1, 0, 2}, {{"linear_before_reset", 1}}};
  return {"RNN", {0}, {{"activations", Names{cell == "relu" ? "Relu" : "Tanh"}}}};
}

std::vector<Tensor> recurrent(Translator& to, Node node) {
  const Recurrence op(node);
  const Projection input = find_projection(to, node.input(0));
  Operator target = operator_for(node.attrs().string("cell"));
  target.attributes["hidden_size"] = op.units;
  target.attributes["direction"] =
      std::string(node.attrs().flag("reverse") ? "reverse" : "forward");

  const auto reordered = [&](Value blocks) {
    Values parts;
    for (const int64_t gate : target.gates) {
      parts.push_back(slice(blocks, 0, gate * op.units, op.units));
    }
    return concat(parts, 0);
  };
  const auto for_one_direction = [&](Value value) {
    Shape shape = value.shape();
    shape.insert(shape.begin(), 1);
    return to.arranged(reshape(value, shape), ascending(shape.size()));
  };
  const auto or_zeros = [&](Value bias) {
    return bias ? reordered(bias) : constant(node.graph(), TENON_F32, {op.weight.dim(0)}, 0);
  };
  // ONNX says nothing of empty rows, nor of the states in the padding.
  const Value lengths = minimum(maximum(op.lengths, 1), op.steps);
  const Names outputs =
      to.add(target.name,
             {to.arranged(input.x, {1, 0, 2}), for_one_direction(reordered(input.weight)),
              for_one_direction(reordered(op.weight)),
              for_one_direction(concat({or_zeros(input.bias), or_zeros(node.input(3))}, 0)),
              to.add("Cast", {to.arranged(lengths, {0})}, {{"to", kInt32}})},
             target.attributes, 2);

  const auto masked = [&](const Tensor& result, Value real) {
    const Tensor kept = to.as_truth(to.of(real));
    return to.pointwise("Where", {kept, result, scalar(to.real(0), result.shape.size())});
  };
  const Value steps = iota(node.graph(), TENON_I32, {1, op.steps, 1}, 1);
  return {
      masked(
          {outputs[0], {op.steps, 1, op.rows, op.units}, {op.rows, op.steps, op.units}, {1, 0, 2}},
          less(steps, reshape(op.lengths, {op.rows, 1, 1}))),
      masked({outputs[1], {1, op.rows, op.units}, {op.rows, op.units}, {0, 1}},
             less(0, reshape(op.lengths, {op.rows, 1})))};
}

}  // namespace

void add_recurrent_rules(Rules& rules) { rules["tenon.recurrent"] = recurrent; }

}  // namespace tenon::onnx
