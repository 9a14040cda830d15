// The order of exchanges between ranks in a program. The ranks' shapes and backends differ, and so
// do their kernels, but all must make their exchanges in the order in which they were emitted.
#pragma once

#include "compiler/graph/graph.hpp"
#include "compiler/passes/task_graph.hpp"

namespace tenon {

inline bool is_exchange(const tenon_node& node) {
  return node.op == "tenon.all_sum" || node.op == "tenon.from_first_rank";
}

// `items` are the nodes of `tasks`, which has its other edges and no merged task yet. What reads an
// exchange with the flag "early" is held back until the next one without that flag has begun, so
// that the device has other work meanwhile.
void order_exchanges(const NodeList& items, TaskGraph& tasks);

}  // namespace tenon
