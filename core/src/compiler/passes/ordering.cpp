#include "compiler/passes/ordering.hpp"

#include "compiler/ops/rules.hpp"
#include "compiler/passes/exchanges.hpp"
#include "compiler/passes/primitives.hpp"

namespace tenon {

// A reduction's result is stored, so the readers of x do not keep all of `earlier` in memory.
Value after(Value x, Value earlier) {
  return select(reshape(max(ops::view(earlier, {2}, 0, {0}), {0}), {}), x, x);
}

NodeList live_nodes(const tenon_graph& graph) {
  NodeList assignments;
  for (const auto& node : graph.nodes) {
    if (kind_of(*node) == Kind::kAssign) assignments.push_back(node.get());
  }
  return ancestors(assignments);
}

void renumber(tenon_graph& graph, const NodeList& order) {
  std::vector<std::unique_ptr<tenon_node>> nodes;
  nodes.reserve(graph.nodes.size());
  for (const tenon_node* node : order) nodes.push_back(std::move(graph.nodes[node->id]));
  for (auto& node : graph.nodes) {
    if (node) nodes.push_back(std::move(node));
  }
  for (size_t id = 0; id < nodes.size(); ++id) nodes[id]->id = id;
  graph.nodes = std::move(nodes);
}

// Stages rise with the origins through the forward pass, and as they fall again through the
// backward pass. The update comes last, and so does what reads it. Only its scalars, such as the
// learning rate, come at once: a bias is updated in the loop that sums its gradient, which would
// wait for them.
void order_by_layer(tenon_graph& graph) {
  NodeList nodes = live_nodes(graph);
  const size_t last_stage = 2 * graph.nodes.size();
  std::vector<size_t> stages(graph.nodes.size());
  bool is_forward = true;
  for (const tenon_node* node : nodes) {
    if (node->inputs.empty()) continue;
    is_forward &= !node->backward;
    size_t& stage = stages[node->id];
    if (is_forward) {
      stage = node->origin;
    } else if (node->backward) {
      stage = last_stage - node->origin;
    } else if (!is_scalar(*node) || is_exchange(*node)) {
      stage = last_stage;
    }
    for (const tenon_value* input : node->inputs) stage = std::max(stage, stages[input->node->id]);
  }
  std::ranges::stable_sort(nodes, {}, [&](const tenon_node* node) { return stages[node->id]; });
  renumber(graph, nodes);
}

}  // namespace tenon
