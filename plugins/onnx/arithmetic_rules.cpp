// Products and reductions.
#include "translator.hpp"

namespace tenon::onnx {
namespace {

using Tensors = std::vector<Tensor>;

Tensors matmul(Translator& to, Node node) {
  const bool flip_a = node.attrs().flag("transpose_a");
  const bool flip_b = node.attrs().flag("transpose_b");
  const Shape shape = node.output().shape();
  const Shape plain = ascending(shape.size());
  const bool batched = shape.size() == 3;
  const Shape flipped = batched ? Shape{0, 2, 1} : plain;
  const Names inputs{to.arranged(node.input(0), flip_a ? flipped : plain),
                     to.arranged(node.input(1), flip_b ? flipped : plain)};
  const Attributes flips{{"transA", int64_t{flip_a}}, {"transB", int64_t{flip_b}}};
  return {
      laid_out(batched ? to.add("MatMul", inputs) : to.add("Gemm", inputs, flips), shape, plain)};
}

Tensor reduce(Translator& to, const std::string& op, const Tensor& x, const Shape& axes) {
  if (axes.empty()) return x;
  Shape indices;
  Shape shape = x.shape;
  for (const int64_t axis : axes) {
    indices.push_back(index_of(axis, x.order));
    shape[axis] = 1;
  }
  const std::string input = to.arrange(x, x.order);
  // In this opset, only the sum takes its axes as an input.
  return laid_out(op == "ReduceSum" ? to.add(op, {input, to.integers(indices)})
                                    : to.add(op, {input}, {{"axes", indices}}),
                  shape, x.order);
}

Rule reduction(const char* op) {
  return [op](Translator& to, Node node) {
    return Tensors{reduce(to, op, to.whole(node.input(0)), node.attrs().ints("axes"))};
  };
}

// ArgMax takes one axis, so the reduced ones are moved to the end and joined.
Tensors argmax(Translator& to, Node node) {
  const Value x = node.input(0);
  const Value result = node.output();
  const Shape axes = node.attrs().ints("axes");
  Shape order = ascending(x.rank());
  std::ranges::stable_partition(order,
                                [&](int64_t axis) { return !std::ranges::count(axes, axis); });
  const Tensor moved =
      laid_out(to.arranged(x, order), permuted(x.shape(), order), ascending(x.rank()));
  const int64_t groups = result.elements();
  const std::string rows = to.arrange(to.reshape(moved, {groups, x.elements() / groups}), {0, 1});
  return {
      {to.add("ArgMax", {rows}, {{"axis", 1}}), {groups, 1}, result.shape(), ascending(x.rank())}};
}

Tensors normalize(Translator& to, Node node) {
  const Tensor x = to.whole(node.input(0));
  const Shape axes = node.attrs().ints("axes");
  const Tensor mean = reduce(to, "ReduceMean", x, axes);
  const Tensor distance = to.pointwise("Sub", {x, mean});
  const Tensor variance = reduce(to, "ReduceMean", to.pointwise("Mul", {distance, distance}), axes);
  const Tensor epsilon =
      scalar(to.real(static_cast<float>(node.attrs().real("epsilon"))), x.shape.size());
  const Tensor deviation = to.pointwise("Sqrt", {to.pointwise("Add", {variance, epsilon})});
  return {to.pointwise("Div", {distance, deviation}), mean, variance};
}

}  // namespace

void add_arithmetic_rules(Rules& rules) {
  rules.insert({{"tenon.matmul", matmul},
                {"tenon.reduce_sum", reduction("ReduceSum")},
                {"tenon.reduce_max", reduction("ReduceMax")},
                {"tenon.reduce_argmax", argmax},
                {"tenon.normalize", normalize}});
}

}  // namespace tenon::onnx
