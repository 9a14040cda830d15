// Gathering, its gradient, and the ops that are gathers underneath.
#include <numeric>
#include <span>

#include "compiler/graph/graph.hpp"
#include "compiler/ops/rules.hpp"

namespace tenon::ops {
namespace {

constexpr Option kBefore{"before", TENON_OPTION_INT, nullptr, "Zeros at the start"};
constexpr Option kAfter{"after", TENON_OPTION_INT, nullptr, "Zeros at the end"};

Value read_indices(Node node) {
  require_inputs(node, 2);
  const Value indices = node.input(1);
  require(!is_real(indices.dtype()), "the indices must be integers, not ",
          dtype_name(indices.dtype()));
  return indices;
}

// The shape with `count` axes from `axis` on replaced by `others`.
Shape spliced(Shape shape, int64_t axis, int64_t count, const Shape& others) {
  const auto place = shape.erase(shape.begin() + axis, shape.begin() + axis + count);
  shape.insert(place, others.begin(), others.end());
  return shape;
}

Types infer_gather(Node node) {
  const Value indices = read_indices(node);
  const Value table = node.input(0);
  const int64_t axis = read_axis(node, table.rank());
  return {make_type(table.dtype(), spliced(table.shape(), axis, 1, indices.shape()))};
}

Value gather_gradient(Node node, const Values& dy, size_t /*input*/) {
  const int64_t axis = node.attrs().integer("axis");
  return scatter_add(dy[0], node.input(1), node.input(0).dim(axis), axis);
}

Types infer_scatter_add(Node node) {
  const Shape places = read_indices(node).shape();
  const Shape updates = node.input(0).shape();
  const int64_t axis = read_length(node, "axis", 0);
  require(axis + std::ssize(places) <= std::ssize(updates) &&
              std::equal(places.begin(), places.end(), updates.begin() + axis),
          "the updates ", updates, " must have the indices' shape ", places, " from axis ", axis);
  const Shape rows{read_length(node, "size", 1)};
  return {make_type(node.input(0).dtype(), spliced(updates, axis, std::ssize(places), rows))};
}

Value scatter_add_gradient(Node node, const Values& dy, size_t /*input*/) {
  return gather(dy[0], node.input(1), node.attrs().integer("axis"));
}

// Every row looks at every update, in a fixed order and with no memory of its own.
Values decompose_scatter_add(Node node) {
  const Shape shape = node.output().shape();
  const int64_t axis = node.attrs().integer("axis");
  const int64_t count = node.input(1).elements();
  const int64_t row_length = row_major_strides(shape)[axis];
  const int64_t tables = element_count(shape) / (shape[axis] * row_length);
  const Shape pairs{tables, shape[axis], count, row_length};

  const tenon_dtype dtype =
      node.input(1).dtype() == TENON_I64 ? TENON_I64 : index_dtype(shape[axis]);
  const Value targets = cast(broadcast(reshape(node.input(1), {count, 1}), pairs), dtype);
  const Value updates = broadcast(reshape(node.input(0), {tables, 1, count, row_length}), pairs);
  const Value hits = equal(targets, iota(node.graph(), dtype, pairs, 1));
  return {reshape(sum(select(hits, updates, 0), {2}), shape)};
}

Types infer_pad(Node node) {
  const Value x = only_input(node);
  Shape shape = x.shape();
  shape[read_axis(node, x.rank())] +=
      read_length(node, "before", 0) + read_length(node, "after", 0);
  return {make_type(x.dtype(), shape)};
}

Value pad_gradient(Node node, const Values& dy, size_t /*input*/) {
  const int64_t axis = node.attrs().integer("axis");
  return slice(dy[0], axis, node.attrs().integer("before"), node.input(0).dim(axis));
}

Values decompose_pad(Node node) {
  const int64_t axis = node.attrs().integer("axis");
  const int64_t length = node.output().dim(axis);
  if (length == node.input(0).dim(axis)) return node.inputs();
  const Value places = iota(node.graph(), index_dtype(length), {length});
  return {gather(node.input(0), places - node.attrs().integer("before"), axis)};
}

Types infer_concat(Node node) {
  const Value first = node.input(0);
  require(bool(first), "it takes at least 1 input");
  const int64_t axis = read_axis(node, first.rank());
  Shape shape = first.shape();
  shape[axis] = 0;
  for (const Value part : node.inputs()) {
    require_same_dtype(first, part);
    require(part.rank() == first.rank() &&
                reduced_shape(part.shape(), {axis}) == reduced_shape(shape, {axis}),
            "the shapes ", first.shape(), " and ", part.shape(), " may differ only on axis ", axis);
    shape[axis] += part.dim(axis);
  }
  return {make_type(first.dtype(), shape)};
}

Value concat_gradient(Node node, const Values& dy, size_t input) {
  const int64_t axis = node.attrs().integer("axis");
  int64_t start = 0;
  for (size_t i = 0; i < input; ++i) start += node.input(i).dim(axis);
  return slice(dy[0], axis, start, node.input(input).dim(axis));
}

// The parts, but if all except the last are joined already, as in a DenseNet, that and the last.
Values fewest_parts(Node node) {
  const tenon_node& own = *node.get();
  if (own.inputs.size() < 3) return node.inputs();
  const std::span first(own.inputs.begin(), own.inputs.end() - 1);
  for (size_t id = first.back()->node->id; id < own.id; ++id) {
    const tenon_node& other = *own.graph->nodes[id];
    if (other.op == own.op && std::ranges::equal(other.inputs, first) &&
        other.read_attrs().integer("axis") == node.attrs().integer("axis")) {
      return {other.output(), own.inputs.back()};
    }
  }
  return node.inputs();
}

Values decompose_concat(Node node) {
  const int64_t axis = node.attrs().integer("axis");
  const Values parts = fewest_parts(node);
  // Images' channels are gathered in runs, which move as vectors.
  int64_t run = axis == 3 && node.output().rank() == 4 ? parts[0].dim(axis) : 1;
  for (const Value part : parts) run = std::gcd(run, part.dim(axis));
  Value whole;
  int64_t start = 0;
  for (Value part : parts) {
    if (run > 1) part = reshape(part, {part.dim(0), part.dim(1), part.dim(2), -1, run});
    const int64_t end = start + part.dim(axis);
    const Value placed = pad(part, axis, start, node.output().dim(axis) / run - end);
    whole = whole ? whole + placed : placed;
    start = end;
  }
  return {reshape(whole, node.output().shape())};
}

}  // namespace

void offer_indexing(const Registrar& registrar) {
  registrar.op({"tenon.gather", "A table's rows, by index", {kAxis}},
               {infer_gather, gather_gradient});
  registrar.op({"tenon.scatter_add", "Sums updates into rows, by index", {kAxis, kSize}},
               {infer_scatter_add, scatter_add_gradient, decompose_scatter_add});
  registrar.op({"tenon.pad", "Adds zeros at the ends of one axis", {kAxis, kBefore, kAfter}},
               {infer_pad, pad_gradient, decompose_pad});
  registrar.op({"tenon.concat", "Joins tensors along one axis", {kAxis}},
               {infer_concat, concat_gradient, decompose_concat});
}

}  // namespace tenon::ops
