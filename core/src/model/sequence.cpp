#include "model/sequence.hpp"

#include "tenon/ops.hpp"

namespace tenon::model {
namespace {

// Where position 0 of a sequence of `before` positions goes, if the node gives it `after`. Nothing
// unless all its real positions still come last.
std::optional<int64_t> shift_by(const tenon_node& node, int64_t before, int64_t after) {
  if (node.op != "tenon.concat" && node.op != "tenon.pad" && node.op != "tenon.slice") return {};
  const AttrsView attrs = node.read_attrs();
  if (attrs.integer("axis") != 1 || Value(node.output()).dim(1) != after) return {};
  if (Value(node.inputs.back()).dim(1) != before) return {};
  if (node.op == "tenon.slice") return -attrs.integer("start");
  return node.op == "tenon.pad" ? attrs.integer("before") : after - before;
}

}  // namespace

Sequence Sequence::of_tokens(Value tokens, int64_t vocabulary) {
  return {reshape(sum(less(-1, tokens), {1}), {tokens.dim(0)}), tokens.dim(1), vocabulary};
}

Sequence Sequence::followed(Value result, size_t first_node, const std::string& title) const {
  const bool is_pooled = result.rank() < 2 || (result.rank() == 2 && is_real(result.dtype()));
  if (!lengths || is_pooled || result.dim(1) == positions) return *this;
  std::vector<int64_t> shifts;
  for (const auto& node : std::span(result.graph().get()->nodes).subspan(first_node)) {
    if (const auto shift = shift_by(*node, positions, result.dim(1))) shifts.push_back(*shift);
  }
  Sequence next = *this;
  const Shape shape = result.shape();
  if (!shifts.empty() && std::ranges::count(shifts, shifts[0]) == std::ssize(shifts)) {
    next.positions = result.dim(1);
    next.lengths = minimum(maximum(lengths + shifts[0], 0), next.positions);
  } else if (lost_by.empty() && std::count(shape.begin() + 2, shape.end(), positions) == 0) {
    // Where the positions have only moved to another axis, their lengths still hold.
    next.lost_by = text(title, " changed ", positions, " positions to ", result.dim(1));
  }
  return next;
}

Value Sequence::known_lengths() const {
  require(lost_by.empty(), "it needs the lengths of its sequences, but ", lost_by,
          " and did not say how many are real. That layer must call with_lengths");
  return lengths;
}

}  // namespace tenon::model
