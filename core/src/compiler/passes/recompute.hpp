// Activation recomputation (Chen et al. 2016), which trades a second forward pass for memory.
//
// The forward pass is cut into segments where little crosses, as between two residual blocks. Only
// what crosses, the checkpoints, is kept. When the backward pass reaches a segment, it computes the
// activations that it needs again from those. For y = h(g(f(x))), cut before and after g:
//
//   forward    a = f(x)    b = g(a)    y = h(b)
//   backward   db from h's activations, which are still there
//              g(a) again, and da from its activations
//
// Dropout's masks are hashes of keys, so they come out the same. All that follows the forward pass
// reads one and the same copy of a value, as clipping's norms and sums must.
#pragma once

#include "compiler/graph/graph.hpp"

namespace tenon {

// Rewrites a finished graph that has one backward pass. No node may be added to it afterwards.
void recompute_activations(tenon_graph& graph, tenon_precision precision);

}  // namespace tenon
