// Ops that only change where elements lie.
#include <numeric>

#include "compiler/ops/rules.hpp"

namespace tenon::ops {
namespace {

constexpr Option kOffset{"offset", TENON_OPTION_INT, nullptr,
                         "The first element's index in the flat input"};
constexpr Option kStrides{"strides", TENON_OPTION_INTS, nullptr,
                          "Elements of the input to a step along each axis"};
constexpr Option kOrder{"axes", TENON_OPTION_INTS, nullptr,
                        "The input's axis for each of the result's"};
constexpr Option kStart{"start", TENON_OPTION_INT, nullptr, "The first index"};
constexpr Option kCount{"count", TENON_OPTION_INT, nullptr, "The result's length along the axis"};

Types infer_reshape(Node node) {
  const Value x = only_input(node);
  const Shape shape = read_shape(node);
  require(element_count(shape) == x.elements(), "the shapes ", x.shape(), " and ", shape,
          " have different numbers of elements");
  return {make_type(x.dtype(), shape)};
}

Value reshape_gradient(Node node, const Values& dy, size_t /*input*/) {
  return reshape(dy[0], node.input(0).shape());
}

Types infer_view(Node node) {
  const Value x = only_input(node);
  const Shape shape = read_shape(node);
  const Shape strides = node.attrs().ints("strides");
  require(strides.size() == shape.size(), "the shape ", shape, " needs one stride per axis, not ",
          strides);
  const int64_t offset = read_length(node, "offset", 0);
  int64_t room = x.elements() - 1 - offset;
  for (size_t axis = 0; axis < shape.size() && room >= 0; ++axis) {
    require(strides[axis] >= 0, "the strides ", strides, " include a negative one");
    const int64_t steps = shape[axis] - 1;
    room = steps > 0 && strides[axis] > room / steps ? -1 : room - steps * strides[axis];
  }
  require(room >= 0, "the shape ", shape, " with offset ", offset, " and strides ", strides,
          " reaches past the input's ", x.elements(), " elements");
  return {make_type(x.dtype(), shape)};
}

// The input's shape, with ones in front up to the result's rank.
Shape aligned_input(Node node, size_t rank) {
  Shape shape = node.input(0).shape();
  shape.insert(shape.begin(), rank - shape.size(), 1);
  return shape;
}

Types infer_broadcast(Node node) {
  const Value x = only_input(node);
  const Shape shape = read_shape(node);
  const auto stretches = [](int64_t from, int64_t to) { return from == 1 || from == to; };
  require(x.rank() <= std::ssize(shape) &&
              std::ranges::equal(aligned_input(node, shape.size()), shape, stretches),
          "the shape ", x.shape(), " does not broadcast to ", shape);
  return {make_type(x.dtype(), shape)};
}

Shape stretched_axes(Node node) {
  const Shape shape = node.output().shape();
  const Shape from = aligned_input(node, shape.size());
  Shape axes;
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if (from[axis] != shape[axis]) axes.push_back(axis);
  }
  return axes;
}

Value broadcast_gradient(Node node, const Values& dy, size_t /*input*/) {
  return reshape(sum(dy[0], stretched_axes(node)), node.input(0).shape());
}

Values decompose_broadcast(Node node) {
  const Shape shape = node.output().shape();
  Shape strides = row_major_strides(aligned_input(node, shape.size()));
  for (const int64_t axis : stretched_axes(node)) strides[axis] = 0;
  return {view(node.input(0), shape, 0, strides)};
}

Shape permuted(const Shape& values, Shape axes) {
  for (int64_t& axis : axes) axis = values[axis];
  return axes;
}

Types infer_transpose(Node node) {
  const Value x = only_input(node);
  const Shape axes = node.attrs().ints("axes");
  Shape all(x.rank());
  std::iota(all.begin(), all.end(), 0);
  require(std::ranges::is_permutation(axes, all), "'axes' must name each axis of ", x.shape(),
          " once, but is ", axes);
  return {make_type(x.dtype(), permuted(x.shape(), axes))};
}

Value transpose_gradient(Node node, const Values& dy, size_t /*input*/) {
  const Shape axes = node.attrs().ints("axes");
  Shape inverse(axes.size());
  for (int64_t axis = 0; axis < std::ssize(axes); ++axis) inverse[axes[axis]] = axis;
  return transpose(dy[0], inverse);
}

Values decompose_transpose(Node node) {
  const Value x = node.input(0);
  const Shape strides = permuted(row_major_strides(x.shape()), node.attrs().ints("axes"));
  return {view(x, node.output().shape(), 0, strides)};
}

Types infer_slice(Node node) {
  const Value x = only_input(node);
  Shape shape = x.shape();
  const int64_t axis = read_axis(node, x.rank());
  const int64_t start = read_length(node, "start", 0);
  shape[axis] = read_length(node, "count", 1);
  require(start + shape[axis] <= x.dim(axis), shape[axis], " elements from ", start,
          " reach past axis ", axis, " of ", x.shape());
  return {make_type(x.dtype(), shape)};
}

Value slice_gradient(Node node, const Values& dy, size_t /*input*/) {
  const int64_t axis = node.attrs().integer("axis");
  const int64_t start = node.attrs().integer("start");
  return pad(dy[0], axis, start, node.input(0).dim(axis) - start - dy[0].dim(axis));
}

Values decompose_slice(Node node) {
  const Shape strides = row_major_strides(node.input(0).shape());
  const int64_t offset = node.attrs().integer("start") * strides[node.attrs().integer("axis")];
  return {view(node.input(0), node.output().shape(), offset, strides)};
}

}  // namespace

void offer_shapes(const Registrar& registrar) {
  registrar.op({"tenon.reshape", "The same elements in another shape", {kShape}},
               {infer_reshape, reshape_gradient});
  registrar.op({"tenon.view", "A strided window on a tensor", {kShape, kOffset, kStrides}},
               {infer_view});
  registrar.op(
      {"tenon.broadcast", "Repeats a tensor along new axes and those of length 1", {kShape}},
      {infer_broadcast, broadcast_gradient, decompose_broadcast});
  registrar.op({"tenon.transpose", "Reorders the axes", {kOrder}},
               {infer_transpose, transpose_gradient, decompose_transpose});
  registrar.op({"tenon.slice", "A range along one axis", {kAxis, kStart, kCount}},
               {infer_slice, slice_gradient, decompose_slice});
}

}  // namespace tenon::ops
