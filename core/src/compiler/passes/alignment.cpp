#include "compiler/passes/alignment.hpp"

#include <cmath>

#include "compiler/passes/cast.hpp"
#include "compiler/passes/primitives.hpp"
#include "tenon/ops.hpp"

namespace tenon {
namespace {

// The tensor of whose rows x has all but the last few elements; else empty.
Value with_whole_rows(Value x) {
  constexpr int64_t kMostLacking = 7;
  const tenon_node& view = *without_reshapes(x.get())->node;
  if (kind_of(view) != Kind::kView || view.read_attrs().integer("offset") != 0) return {};
  Shape shape = Value(view.output()).shape();
  const int64_t rows = x.elements() / x.dim(-1);
  const int64_t width = view.inputs[0]->elements() / rows;
  if (shape.empty() || std::exchange(shape.back(), width) != x.dim(-1) || width <= x.dim(-1) ||
      width > x.dim(-1) + kMostLacking || width % 8 != 0 ||
      width * rows != view.inputs[0]->elements() ||
      view.read_attrs().ints("strides") != row_major_strides(shape)) {
    return {};
  }
  shape = x.shape();
  shape.back() = width;
  return reshape(view.inputs[0], shape);
}

}  // namespace

Value aligned_product(const tenon_node& node, int64_t alignment) {
  // Below these, the padded copies cost more than the product.
  constexpr int64_t kLeastMultiplications = int64_t{1} << 30;
  constexpr int64_t kLeastSide = 64;
  if (node.op != "tenon.matmul") return {};
  const Value result = node.output();
  const bool turns_a = node.read_attrs().flag("transpose_a");
  const bool turns_b = node.read_attrs().flag("transpose_b");
  const int64_t rows = result.dim(-2);
  const int64_t columns = result.dim(-1);
  const int64_t depth = Value(node.inputs[0]).dim(turns_a ? -2 : -1);
  if (std::min({rows, columns, depth}) < kLeastSide ||
      result.elements() <= kLeastMultiplications / depth) {
    return {};
  }
  const auto lacking = [&](int64_t length) { return (alignment - length % alignment) % alignment; };
  // Only a tensor's last axis matters.
  const int64_t more_rows = turns_a ? lacking(rows) : 0;
  const int64_t more_depth = !turns_a || turns_b ? lacking(depth) : 0;
  if (more_rows + more_depth + lacking(columns) == 0) return {};

  const auto padded = [&](Value x, int64_t depth_axis, int64_t more_outside) {
    if (more_depth + more_outside == 0) return x;
    const bool is_narrow = before_widening(x.get()) != nullptr;
    if (more_depth > 0) x = pad(x, depth_axis, 0, more_depth);
    if (more_outside > 0) x = pad(x, -3 - depth_axis, 0, more_outside);
    // The copy of a bf16 factor is bf16 too.
    return is_narrow ? cast(cast(x, TENON_BF16), x.dtype()) : x;
  };
  const Values factors{padded(node.inputs[0], turns_a ? -2 : -1, more_rows),
                       padded(node.inputs[1], turns_b ? -1 : -2, lacking(columns))};
  const Value whole = result.graph().emit_with("tenon.matmul", factors, node.read_attrs()).output();
  return slice(slice(whole, -2, 0, rows), -1, 0, columns);
}

Value without_slice(const tenon_node& node) {
  const bool finds_largest = node.op == "tenon.reduce_argmax" || node.op == "tenon.reduce_max";
  if (!finds_largest && node.op != "tenon.pad") return {};
  const Value x = node.inputs[0];
  const AttrsView attrs = node.read_attrs();
  const Shape axes = finds_largest ? attrs.ints("axes") : Shape{attrs.integer("axis")};
  if (axes != Shape{x.rank() - 1} || !is_real(x.dtype())) return {};
  const Value whole = with_whole_rows(x);
  if (!whole) return {};
  const auto filled = [&](double rest) {
    return select(less(iota(x.graph(), TENON_I32, whole.shape(), -1), x.dim(-1)), whole, rest);
  };
  if (finds_largest)
    return x.graph().emit_with(node.op.c_str(), {filled(-INFINITY)}, attrs).output();
  const bool restores =
      attrs.integer("before") == 0 && whole.shape() == Value(node.output()).shape();
  return restores ? filled(0) : Value();
}

}  // namespace tenon
