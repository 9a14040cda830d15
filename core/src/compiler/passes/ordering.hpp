// The order of a graph's nodes. Kernels run in that order as far as they can, so it decides how
// long each tensor holds its memory.
#pragma once

#include "compiler/graph/graph.hpp"

namespace tenon {

// Equals x whatever `earlier` holds, but is a new value that no kernel can read before `earlier`,
// a real tensor, is there.
Value after(Value x, Value earlier);

// The assignments and all that they depend on, in order.
NodeList live_nodes(const tenon_graph& graph);

// Puts these nodes first, in this order, in which each must follow what it reads. Nodes keep their
// origins, so only those tell afterwards who emitted a node.
void renumber(tenon_graph& graph, const NodeList& order);

// Moves what was added to a layer's gradient later, such as its per-sample norms, to that layer's
// place in the backward pass. The layer's activations and gradients can then be freed at once.
void order_by_layer(tenon_graph& graph);

// Whether the backward pass has begun at this node. Constants and states belong to neither pass.
inline bool is_backward(const tenon_node* node) { return node->backward && !node->inputs.empty(); }

inline bool is_scalar(const tenon_node& node) {
  return node.outputs.size() == 1 && node.output()->elements() == 1;
}

}  // namespace tenon
