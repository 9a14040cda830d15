// tenon.recurrent as ONNX's LSTM, GRU or RNN.
#include "onnx/translator.hpp"
#include "compiler/ops/recurrent.hpp"

namespace tenon::onnx {
namespace {

Value before_reshapes(Value value) {
  while (value.get()->node->op == "tenon.reshape") value = value.get()->node->inputs[0];
  return value;
}

// ONNX's operators multiply their input themselves, where Tenon's op is given x w^T + b.
struct Projection {
  Value x;       // [N, T, C]
  Value weight;  // [G*H, C]
  Value bias{};
};

Projection find_projection(Value projected) {
  const Graph graph = projected.graph();
  const int64_t width = projected.dim(2);
  Node node = before_reshapes(projected).get()->node;
  Value bias;
  if (node.op() == "tenon.add" && node.output().dim(-1) == width) {
    const Node addend = node.input(1).get()->node;
    if (addend.op() == "tenon.broadcast" && addend.input(0).shape() == Shape{width}) {
      bias = addend.input(0);
      node = before_reshapes(node.input(0)).get()->node;
    }
  }
  if (node.op() == "tenon.matmul" && node.output().rank() == 2 && node.output().dim(1) == width &&
      !node.attrs().flag("transpose_a") && node.attrs().flag("transpose_b")) {
    const Value x = node.input(0);
    return {reshape(before_reshapes(x), {projected.dim(0), projected.dim(1), x.dim(1)}),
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

Operator operator_for(ops::Cell cell) {
  if (cell == ops::Cell::kLstm) return {"LSTM", {0, 3, 1, 2}};
  if (cell == ops::Cell::kGru) return {"GRU", {1, 0, 2}, {{"linear_before_reset", 1}}};
  return {"RNN", {0}, {{"activations", Names{cell == ops::Cell::kRelu ? "Relu" : "Tanh"}}}};
}

std::vector<Tensor> recurrent(Translator& to, Node node) {
  const ops::Recurrence op(node);
  const Projection input = find_projection(node.input(0));
  Operator target = operator_for(op.cell);
  target.attributes["hidden_size"] = op.units;
  target.attributes["direction"] = std::string(op.reverse ? "reverse" : "forward");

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
    return bias ? reordered(bias) : constant(node.graph(), TENON_F32, {op.gates * op.units}, 0);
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
  return {masked({outputs[0], {op.steps, 1, op.rows, op.units}, op.series(1), {1, 0, 2}},
                 less(steps, reshape(op.lengths, {op.rows, 1, 1}))),
          masked({outputs[1], {1, op.rows, op.units}, {op.rows, op.units}, {0, 1}},
                 less(0, reshape(op.lengths, {op.rows, 1})))};
}

}  // namespace

void add_recurrent_rules(Rules& rules) { rules["tenon.recurrent"] = recurrent; }

}  // namespace tenon::onnx
