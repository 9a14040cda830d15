#include "privacy/clipping/clip.hpp"

#include <cmath>

#include "compiler/graph/graph.hpp"
#include "privacy/clipping/norms.hpp"
#include "privacy/clipping/reads.hpp"
#include "tenon/ops.hpp"

namespace tenon::clipping {
namespace {

// Covers the rounding of the norm's own sums.
constexpr double kLeastMargin = 0x1p-16;

Value plus(Value total, Value part) { return total ? total + part : part; }

// So that a layer's norms and clipped sums count as its backward pass.
tenon_graph::Deriving as_part_of(const Gradient& gradient) {
  const tenon_node& sum = *gradient.sum.get()->node;
  return {*sum.graph, sum};
}

// These ops only move elements or add zeros, as for a table of which a layer reads the first rows.
// They change no norm and round nothing, so they can follow the clipped sum.
bool only_moves(const tenon_node& node) {
  return node.op == "tenon.reshape" || node.op == "tenon.transpose" || node.op == "tenon.pad";
}

Value before_moves(Value gradient) {
  const tenon_node& node = *gradient.get()->node;
  return only_moves(node) ? before_moves(node.inputs[0]) : gradient;
}

// Does to `sum` what was done to before_moves(gradient).
Value moved_like(Value gradient, Value sum) {
  const tenon_node& node = *gradient.get()->node;
  if (!only_moves(node)) return reshape(sum, gradient.shape());
  const Value input = moved_like(node.inputs[0], sum);
  return sum.graph().emit_with(node.op.c_str(), {input}, node.read_attrs()).output();
}

std::optional<Term> find_term(TermFinder& finder, LateInputs& late_inputs, const Gradient& gradient,
                              const Rule& rule) {
  try {
    std::optional<Term> term = finder.find(before_moves(gradient.sum));
    if (!term) return std::nullopt;
    const bool is_narrow = rule.precision == TENON_PRECISION_BF16;
    if (is_narrow && rule.mixed_matmul)
      round_factors(*term, rule.row_alignment, rule.skips_padding);
    if (is_narrow && !rule.mixed_matmul) late_inputs.apply(*term);
    term = rule.form_all ? form(*term) : cheapest(*term, rule.precision, rule.gather_cost);
    if (is_narrow) read_after_rounding(*term);
    return term;
  } catch (const Error& error) {
    fail(error.status(), gradient.name, " cannot be trained privately: ", error.what());
  }
}

}  // namespace

Clipped clip(Separation& separation, const std::vector<Gradient>& gradients, Value counts,
             const Rule& rule) {
  TermFinder finder(separation);
  LateInputs late_inputs;
  std::vector<std::optional<Term>> terms;
  Values squares;
  for (const Gradient& gradient : gradients) {
    squares.resize(std::max(squares.size(), gradient.group + 1));
    const tenon_graph::Deriving deriving = as_part_of(gradient);
    if (const auto& term = terms.emplace_back(find_term(finder, late_inputs, gradient, rule))) {
      squares[gradient.group] =
          plus(squares[gradient.group], squared_norms(*term, rule.precision, rule.gather_cost));
    }
  }
  Value whole;
  for (Value& square : squares) {
    if (!square) square = constant(counts.graph(), TENON_F32, counts.shape(), 0);
    whole = plus(whole, square);
  }

  const Value takes_part = select(counts, less(whole, INFINITY), 0);
  const double margin = std::max(kLeastMargin, 4 * operand_rounding(rule.precision));
  const double limit = rule.max_norm / std::sqrt(squares.size()) / (1 + margin);
  Clipped clipped;
  Values weights;
  for (const Value square : squares) {
    const Value norm = clipped.norms.emplace_back(sqrt(square));
    weights.push_back(select(takes_part, minimum(limit / norm, 1) * rule.scale, 0));
  }
  for (size_t i = 0; i < gradients.size(); ++i) {
    const Gradient& gradient = gradients[i];
    const tenon_graph::Deriving deriving = as_part_of(gradient);
    clipped.sums.push_back(
        terms[i] ? moved_like(gradient.sum, weighted_sum(*terms[i], weights[gradient.group]))
                 : full_like(gradient.sum, 0));
  }
  return clipped;
}

}  // namespace tenon::clipping
