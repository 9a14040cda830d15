#include "compiler/passes/masks.hpp"

#include <set>

#include "compiler/passes/primitives.hpp"

namespace tenon {
namespace {

using Sources = std::set<const tenon_value*>;

bool is_zero(const tenon_value* value) {
  const tenon_node& node = *value->node;
  return kind_of(node) == Kind::kConstant && is_real(value->type.dtype) &&
         node.read_attrs().real("value") == 0;
}

bool repeats_elements(const tenon_node& view) {
  const Shape strides = view.read_attrs().ints("strides");
  for (size_t axis = 0; axis < strides.size(); ++axis) {
    if (strides[axis] == 0 && view.output()->type.dims[axis] > 1) return true;
  }
  return false;
}

}  // namespace

void recompute_masks(Lowered& program) {
  // The full-size tensors of which each value is a pointwise function.
  std::unordered_map<const tenon_value*, Sources> sources;
  Sources reduced;
  std::unordered_map<const tenon_value*, tenon_value*> before_relu;

  for (tenon_node* node : program.nodes) {
    const auto [kind, opcode, cost] = primitive_of(*node);
    ValueList& inputs = node->inputs;
    if (kind == Kind::kPointwise || kind == Kind::kReshape) {
      Sources& own = sources[node->output()];
      for (const tenon_value* input : inputs) own.merge(Sources(sources[input]));
    } else if (kind != Kind::kConstant && (kind != Kind::kView || !repeats_elements(*node))) {
      for (const auto& output : node->outputs) sources[output.get()] = {output.get()};
    }

    if (kind == Kind::kReduce) {
      reduced.merge(Sources(sources[inputs[0]]));
    } else if (opcode == TENON_LOOP_MAX && is_zero(inputs[1])) {
      const Sources& own = sources[node->output()];
      if (own.size() == 1 && reduced.contains(*own.begin()))
        before_relu[node->output()] = inputs[0];
    } else if (opcode == TENON_LOOP_LESS && is_zero(inputs[0]) && before_relu.contains(inputs[1])) {
      inputs[1] = before_relu[inputs[1]];
    }
  }
}

}  // namespace tenon
