// The least that a kernel has to read, write and multiply.
#pragma once

#include "compiler/graph/graph.hpp"
#include "runtime/profile/record.hpp"

namespace tenon::profile {

// The innermost section of each node, or null.
std::vector<const Section*> sections_by_node(const tenon_graph& graph);

// A part for each of a kernel's nodes. `sections` are those of the graph as it was built.
std::vector<Part> describe_work(const NodeList& nodes, const std::vector<const Section*>& sections,
                                const std::function<bool(int64_t storage)>& has_memory);

}  // namespace tenon::profile
