// Ops that move elements.
#include "translator.hpp"

namespace tenon::onnx {
namespace {

using Tensors = std::vector<Tensor>;

Tensors reshape(Translator& to, Node node) {
  return {to.reshape(to.whole(node.input(0)), node.output().shape())};
}

// With axes of length 1 around its own.
Tensor widened(Tensor tensor, int64_t before, int64_t after) {
  const int64_t rank = std::ssize(tensor.shape);
  Shape order = ascending(before + rank + after);
  for (int64_t i = 0; i < rank; ++i) order[before + i] = before + tensor.order[i];
  tensor.order = order;
  tensor.shape.insert(tensor.shape.begin(), before, 1);
  tensor.shape.insert(tensor.shape.end(), after, 1);
  return tensor;
}

Tensors broadcast(Translator& to, Node node) {
  return {widened(to.of(node.input(0)), node.output().rank() - node.input(0).rank(), 0)};
}

Tensors transpose(Translator& to, Node node) {
  const Shape axes = node.attrs().ints("axes");
  Tensor x = to.of(node.input(0));
  x.shape = permuted(x.shape, axes);
  for (int64_t& axis : x.order) axis = index_of(axis, axes);
  return {x};
}

Tensors slice(Translator& to, Node node) {
  const Tensor x = to.whole(node.input(0));
  const int64_t start = node.attrs().integer("start");
  const Names inputs{to.arrange(x, x.order), to.lengths({start}),
                     to.lengths({start + node.attrs().integer("count")}),
                     to.integers({index_of(node.attrs().integer("axis"), x.order)})};
  return {laid_out(to.add("Slice", inputs), node.output().shape(), x.order)};
}

Tensors pad(Translator& to, Node node) {
  const Tensor x = to.whole(node.input(0));
  const int64_t index = index_of(node.attrs().integer("axis"), x.order);
  Shape pads(2 * x.order.size());
  pads[index] = node.attrs().integer("before");
  pads[index + x.order.size()] = node.attrs().integer("after");
  return {laid_out(to.add("Pad", {to.arrange(x, x.order), to.lengths(pads)}), node.output().shape(),
                   x.order)};
}

Tensors concat(Translator& to, Node node) {
  const Shape order = to.of(node.input(0)).order;
  Names parts;
  for (const Value part : node.inputs()) parts.push_back(to.arranged(part, order));
  const int64_t index = index_of(node.attrs().integer("axis"), order);
  return {laid_out(to.add("Concat", parts, {{"axis", index}}), node.output().shape(), order)};
}

// ONNX counts a negative index from the end, and fails on one that is too large.
Tensors gather(Translator& to, Node node) {
  const Value table = node.input(0);
  const Value result = node.output();
  const int64_t axis = node.attrs().integer("axis");
  const Tensor indices = to.whole(node.input(1));
  const size_t rank = indices.shape.size();
  const Tensor last = scalar(to.add("Sub", {to.length(table.dim(axis)), to.integer(1)}), rank);
  const Tensor safe =
      to.pointwise("Min", {to.pointwise("Max", {indices, scalar(to.integer(0), rank)}), last});
  const std::string rows = to.add(
      "Gather", {to.arranged(table, ascending(table.rank())), to.arrange(safe, ascending(rank))},
      {{"axis", axis}});
  const std::string zero = is_real(result.dtype()) ? to.real(0) : to.integer(0);
  return {to.pointwise(
      "Where",
      {widened(to.pointwise("Equal", {safe, indices}), axis, table.rank() - axis - 1),
       laid_out(rows, result.shape(), ascending(result.rank())), scalar(zero, result.rank())})};
}

Tensors view(Translator& to, Node node) {
  const Value x = node.input(0);
  const Shape shape = node.output().shape();
  const Shape strides = node.attrs().ints("strides");
  Tensor indices = scalar(to.length(node.attrs().integer("offset")), shape.size());
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if (strides[axis] == 0 || shape[axis] == 1) continue;
    const Tensor stride = scalar(to.length(strides[axis]), shape.size());
    indices =
        to.pointwise("Add", {indices, to.pointwise("Mul", {to.coordinates(shape, axis), stride})});
  }
  const std::string flat = to.arrange(to.reshape(to.whole(x), {x.elements()}), {0});
  indices.name = to.add("Gather", {flat, indices.name});
  return {indices};
}

}  // namespace

void add_shape_rules(Rules& rules) {
  rules.insert({{"tenon.reshape", reshape},
                {"tenon.broadcast", broadcast},
                {"tenon.transpose", transpose},
                {"tenon.slice", slice},
                {"tenon.pad", pad},
                {"tenon.concat", concat},
                {"tenon.gather", gather},
                {"tenon.view", view}});
}

}  // namespace tenon::onnx
