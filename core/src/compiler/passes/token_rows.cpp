#include "compiler/passes/token_rows.hpp"

#include "compiler/passes/primitives.hpp"

namespace tenon {
namespace {

constexpr size_t kLengths = 3;  // among attention's inputs

bool is_attention(const tenon_node& node) {
  return node.op == "tenon.attention" || node.op == "tenon.attention_gradient";
}

int64_t elements_before(const Shape& shape, int64_t axis) {
  return element_count({shape.begin(), shape.begin() + axis});
}

// The leading axes must walk the input as they walk the result, and the others stay within a step.
bool view_keeps_rows(const tenon_node& view, int64_t rows) {
  const Shape shape = shape_of(view.output()->type);
  const Shape strides = view.read_attrs().ints("strides");
  int64_t axis = 0;
  int64_t step = view.inputs[0]->elements();
  for (; elements_before(shape, axis) % rows != 0; ++axis) {
    if (step % shape[axis] != 0) return false;
    step /= shape[axis];
    if (shape[axis] > 1 && strides[axis] != step) return false;
  }
  int64_t reach = view.read_attrs().integer("offset");
  for (; axis < std::ssize(shape); ++axis) reach += (shape[axis] - 1) * strides[axis];
  return reach < step;
}

}  // namespace

bool is_constant_zero(tenon_value* value) {
  const tenon_node& node = *without_reshapes(value)->node;
  if (kind_of(node) == Kind::kView) return is_constant_zero(node.inputs[0]);
  if (kind_of(node) != Kind::kConstant) return false;
  const AttrsView attrs = node.read_attrs();
  return is_real(value->type.dtype) ? attrs.real("value") == 0 : attrs.integer("value") == 0;
}

std::optional<TokenRows> TokenRows::of(const NodeList& nodes) {
  const auto first = std::ranges::find_if(nodes, [](auto* node) { return is_attention(*node); });
  if (first == nodes.end()) return std::nullopt;
  TokenRows rows(without_reshapes((*first)->inputs[kLengths]), (*first)->inputs[0]->type.dims[1]);
  for (const tenon_node* node : nodes) {
    const std::optional<bool> cleared = rows.zeros_of(*node);
    if (!cleared) continue;
    // Attention's second result has its tokens last.
    for (const auto& output : node->outputs) {
      if (!is_attention(*node) || output->type.rank == 4) rows.zeros_[output.get()] = *cleared;
    }
  }
  return rows;
}

bool TokenRows::is_own_attention(const tenon_node& node) const {
  return is_attention(node) && without_reshapes(node.inputs[kLengths]) == lengths_ &&
         node.inputs[0]->type.dims[1] == tokens_;
}

tenon_value* TokenRows::per_sample(tenon_value* value) const {
  const tenon_node& node = *without_reshapes(value)->node;
  if (kind_of(node) != Kind::kView || node.inputs[0]->elements() != samples() ||
      node.output()->type.dims[0] != samples()) {
    return nullptr;
  }
  return view_keeps_rows(node, samples()) ? without_reshapes(node.inputs[0]) : nullptr;
}

// As nn::length_mask makes it.
bool TokenRows::is_length_mask(const tenon_node& node) const {
  if (primitive_of(node).opcode != TENON_LOOP_LESS) return false;
  const tenon_node& places = *node.inputs[0]->node;
  const tenon_type& type = node.output()->type;
  return kind_of(places) == Kind::kIota && places.read_attrs().integer("axis") == 1 &&
         type.dims[0] == samples() && type.dims[1] == tokens_ &&
         per_sample(node.inputs[1]) == lengths_;
}

bool TokenRows::keeps_rows(const tenon_node& node, size_t input) const {
  const tenon_value& from = *node.inputs[input];
  if (node.outputs.size() != 1 || from.elements() % count() != 0 ||
      node.output()->elements() % count() != 0) {
    return false;
  }
  const Shape shape = shape_of(from.type);
  const AttrsView attrs = node.read_attrs();
  switch (kind_of(node)) {
    case Kind::kReshape:
    case Kind::kPointwise:
      return true;
    case Kind::kView:
      return view_keeps_rows(node, count());
    case Kind::kReduce:
      return elements_before(shape, std::ranges::min(attrs.ints("axes"))) % count() == 0;
    case Kind::kGather:
      if (input == 1) return attrs.integer("axis") == 0;
      return elements_before(shape, attrs.integer("axis")) % count() == 0;
    default:
      return node.op == "tenon.matmul" && input == 0 && !attrs.flag("transpose_a") &&
             shape.size() == 2 && shape[0] == count();
  }
}

bool TokenRows::ignores_padding(const tenon_node& node, size_t input) const {
  if (is_own_attention(node)) return node.inputs[input]->type.rank == 4;
  return primitive_of(node).opcode == TENON_LOOP_SELECT && input == 1 && is_zero(node.inputs[0]);
}

std::optional<bool> TokenRows::zeros_of(const tenon_node& node) const {
  if (is_own_attention(node) || is_length_mask(node)) return true;
  const auto zero = [&](size_t i) {
    return (is_zero(node.inputs[i]) && keeps_rows(node, i)) || is_constant_zero(node.inputs[i]);
  };
  const auto result = [](bool holds, bool cleared = false) {
    return holds ? std::optional(cleared) : std::nullopt;
  };
  if (std::ranges::none_of(node.inputs, [&](auto* input) { return is_zero(input); })) return {};
  switch (primitive_of(node).opcode) {
    case TENON_LOOP_SELECT:
      return result(zero(2) && (zero(0) || zero(1)),
                    is_cleared(node.inputs[0]) && is_constant_zero(node.inputs[2]));
    case TENON_LOOP_ADD:
    case TENON_LOOP_SUB:
      return result(zero(0) && zero(1));
    case TENON_LOOP_MUL:
      return result(zero(0) || zero(1));
    case TENON_LOOP_DIV:
    case TENON_LOOP_NEG:
    case TENON_LOOP_REDUCE_SUM:
    case TENON_LOOP_GATHER:
      return result(zero(0));
    case TENON_LOOP_CAST:
      return result(zero(0), is_cleared(node.inputs[0]));
    default:
      break;
  }
  if (kind_of(node) == Kind::kReshape || kind_of(node) == Kind::kView) {
    return result(zero(0), is_cleared(node.inputs[0]));
  }
  return result(node.op == "tenon.matmul" && is_zero(node.inputs[0]) && keeps_rows(node, 0));
}

}  // namespace tenon
