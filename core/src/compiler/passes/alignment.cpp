#include "compiler/passes/alignment.hpp"

#include "compiler/passes/cast.hpp"
#include "tenon/ops.hpp"

namespace tenon {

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

}  // namespace tenon
