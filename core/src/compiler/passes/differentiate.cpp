#include "compiler/passes/differentiate.hpp"

#include <unordered_set>

#include "compiler/graph/graph.hpp"
#include "tenon/ops.hpp"

namespace tenon {
namespace {

class Backward {
 public:
  explicit Backward(const Values& inputs) {
    for (const Value input : inputs) varying_.insert(input.get());
  }

  void run(Value output, Value seed) {
    trace({output.get()}, 0);
    accumulate(output.get(), seed);
    for (size_t i = tape_.size(); i-- > 0;) {
      const tenon_graph::Deriving deriving(*tape_[i]->graph, *tape_[i], true);
      propagate(*tape_[i]);
    }
  }

  Value gradient(const tenon_value* value) const {
    const auto found = gradients_.find(value);
    return found == gradients_.end() ? Value() : found->second;
  }

 private:
  // Lists the nodes between the inputs and these values. One with no gradient rule comes after its
  // decomposition, through which its gradient flows.
  void trace(const ValueList& values, int depth) {
    const auto traced = [&](const tenon_node* node) { return traced_.contains(node); };
    for (const tenon_node* node : ancestors(producers(values), traced)) {
      if (!traced_.insert(node).second) continue;
      const bool varies =
          std::ranges::any_of(node->inputs, [&](auto* input) { return varying_.contains(input); });
      if (!varies) continue;
      const tenon_op& op = node->definition->table;
      if (op.gradient == nullptr && op.decompose != nullptr) {
        require(depth < kMaxDecompositionDepth, "the decomposition of ", node->op, " never ends");
        const tenon_graph::Deriving deriving(*node->graph, *node);
        trace(decompositions_[node] = decompose(*node), depth + 1);
      }
      for (const auto& output : node->outputs) {
        if (is_real(output->type.dtype)) varying_.insert(output.get());
      }
      tape_.push_back(node);
    }
  }

  void propagate(const tenon_node& node) {
    Values incoming;
    for (const auto& output : node.outputs) incoming.push_back(gradient(output.get()));
    if (std::ranges::none_of(incoming, [](Value value) { return bool(value); })) return;

    if (const auto parts = decompositions_.find(&node); parts != decompositions_.end()) {
      for (size_t i = 0; i < incoming.size(); ++i) accumulate(parts->second[i], incoming[i]);
      return;
    }
    const auto& [op, self] = std::pair(node.definition->table, node.definition->self.get());
    if (op.gradient == nullptr) fail(TENON_ERROR_UNSUPPORTED, node.op, " has no gradient");
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (!varying_.contains(node.inputs[i])) continue;
      tenon_value* result = nullptr;
      call_plugin(node.op.c_str(),
                  [&] { return op.gradient(self, &node, handles(incoming).data(), i, &result); });
      if (result != nullptr && !same_type(result->type, node.inputs[i]->type)) {
        fail(TENON_ERROR_FAILED, "the gradient of ", node.op, " for input ", i, " is ",
             type_name(result->type), ", not ", type_name(node.inputs[i]->type));
      }
      accumulate(node.inputs[i], result);
    }
  }

  void accumulate(const tenon_value* value, Value part) {
    if (!part) return;
    Value& total = gradients_[value];
    total = total ? total + part : part;
  }

  std::unordered_set<const tenon_value*> varying_;
  std::unordered_set<const tenon_node*> traced_;
  std::vector<const tenon_node*> tape_;
  std::unordered_map<const tenon_node*, ValueList> decompositions_;
  std::unordered_map<const tenon_value*, Value> gradients_;
};

}  // namespace

Values emit_gradients(Value output, Value seed, const Values& inputs) {
  require(same_type(output.type(), seed.type()), "the seed is ", type_name(seed.type()),
          " but the output is ", type_name(output.type()));
  for (const Value input : inputs) {
    require(is_real(input.dtype()), "a value of type ", type_name(input.type()),
            " has no gradient");
  }
  Backward backward(inputs);
  backward.run(output, seed);
  Values gradients;
  for (const Value input : inputs) {
    const Value gradient = backward.gradient(input.get());
    gradients.push_back(gradient ? gradient : full_like(input, 0));
  }
  return gradients;
}

}  // namespace tenon
