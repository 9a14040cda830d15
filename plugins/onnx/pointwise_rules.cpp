// Constants, casts and pointwise ops.
#include "translator.hpp"

namespace tenon::onnx {
namespace {

using Tensors = std::vector<Tensor>;

Tensor apply(Translator& to, const char* op, Node node) {
  Tensors operands;
  for (const Value input : node.inputs()) operands.push_back(to.of(input));
  return to.pointwise(op, operands);
}

Tensors constant(Translator& to, Node node) {
  const Value value = node.output();
  return {scalar(is_real(value.dtype()) ? to.real(static_cast<float>(node.attrs().real("value")))
                                        : to.integer(node.attrs().integer("value")),
                 value.rank())};
}

Tensor converted(Translator& to, Tensor tensor, Type from, Type wanted) {
  if (from != wanted) tensor.name = to.add("Cast", {tensor.name}, {{"to", wanted}});
  return tensor;
}

Tensors iota(Translator& to, Node node) {
  const Value value = node.output();
  return {converted(to, to.coordinates(value.shape(), node.attrs().integer("axis")), kInt64,
                    type_of(value.dtype()))};
}

Tensors cast(Translator& to, Node node) {
  const Value x = node.input(0);
  return {converted(to, to.of(x), type_of(x.dtype()), type_of(node.output().dtype()))};
}

// ONNX's Mod takes the divisor's sign or, in ONNX Runtime, goes through reals.
Tensors mod(Translator& to, Node node) {
  const Tensor multiple = to.pointwise("Mul", {apply(to, "Div", node), to.of(node.input(1))});
  return {to.pointwise("Sub", {to.of(node.input(0)), multiple})};
}

Tensors select(Translator& to, Node node) {
  return {to.pointwise(
      "Where", {to.as_truth(to.of(node.input(0))), to.of(node.input(1)), to.of(node.input(2))})};
}

}  // namespace

void add_pointwise_rules(Rules& rules) {
  for (const char* op : {"Neg", "Abs", "Add", "Sub", "Mul", "Div", "Min", "Max", "Exp", "Log",
                         "Sqrt", "Tanh", "Sigmoid", "Erf", "Cos", "Relu"}) {
    std::string name = op;
    name[0] += 'a' - 'A';
    rules["tenon." + name] = [op](Translator& to, Node node) {
      return Tensors{apply(to, op, node)};
    };
  }
  const auto comparison = [](const char* op) {
    return [op](Translator& to, Node node) {
      return Tensors{to.as_number(apply(to, op, node), type_of(node.output().dtype()))};
    };
  };
  rules.insert({{"tenon.less", comparison("Less")},
                {"tenon.equal", comparison("Equal")},
                {"tenon.constant", constant},
                {"tenon.iota", iota},
                {"tenon.cast", cast},
                {"tenon.mod", mod},
                {"tenon.select", select}});
  rules["tenon.stop_gradient"] = [](Translator& to, Node node) {
    return Tensors{to.of(node.input(0))};
  };
}

}  // namespace tenon::onnx
