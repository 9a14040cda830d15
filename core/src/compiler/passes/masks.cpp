#include "compiler/passes/masks.hpp"

#include <memory_resource>
#include <unordered_set>

#include "compiler/passes/primitives.hpp"

namespace tenon {
namespace {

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

// The full-size tensors of which each value is a pointwise function.
class Sources {
 public:
  void add(const tenon_node& node) {
    const Kind kind = kind_of(node);
    if (passes_on(kind)) {
      for (const tenon_value* input : node.inputs) {
        const auto source = sole_.find(input);
        if (source == sole_.end()) continue;
        const tenon_value* const theirs = source->second;
        const tenon_value*& own = sole_.try_emplace(node.output(), theirs).first->second;
        if (own != theirs) own = nullptr;
      }
    } else if (kind != Kind::kConstant && (kind != Kind::kView || !repeats_elements(node))) {
      for (const auto& output : node.outputs) sole_[output.get()] = output.get();
    }
  }

  void mark_reduced(tenon_value* operand) {
    for (ValueList pending{operand}; !pending.empty();) {
      const tenon_value* value = pending.back();
      pending.pop_back();
      if (!reduced_.insert(value).second || !passes_on(kind_of(*value->node))) continue;
      pending.insert(pending.end(), value->node->inputs.begin(), value->node->inputs.end());
    }
  }

  bool has_one_that_is_reduced(const tenon_value* value) const {
    const auto source = sole_.find(value);
    return source != sole_.end() && reduced_.contains(source->second);
  }

 private:
  static bool passes_on(Kind kind) { return kind == Kind::kPointwise || kind == Kind::kReshape; }

  std::pmr::monotonic_buffer_resource memory_;
  // A value's only source. It is null where there are several, and absent where there is none.
  std::pmr::unordered_map<const tenon_value*, const tenon_value*> sole_{&memory_};
  std::pmr::unordered_set<const tenon_value*> reduced_{&memory_};
};

}  // namespace

void recompute_masks(Lowered& program) {
  Sources sources;
  std::unordered_map<const tenon_value*, tenon_value*> before_relu;

  for (tenon_node* node : program.nodes) {
    const auto [kind, opcode, cost] = primitive_of(*node);
    ValueList& inputs = node->inputs;
    sources.add(*node);
    if (kind == Kind::kReduce) {
      sources.mark_reduced(inputs[0]);
    } else if (opcode == TENON_LOOP_MAX && is_zero(inputs[1])) {
      if (sources.has_one_that_is_reduced(node->output())) before_relu[node->output()] = inputs[0];
    } else if (opcode == TENON_LOOP_LESS && is_zero(inputs[0]) && before_relu.contains(inputs[1])) {
      inputs[1] = before_relu[inputs[1]];
    }
  }
}

}  // namespace tenon
