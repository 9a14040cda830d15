// Resolves each node to a primitive, a kernel or its decomposition.
#pragma once

#include <unordered_set>

#include "compiler/graph/graph.hpp"
#include "registry/loading/open_device.hpp"

namespace tenon {

// A program on its way through the passes.
struct Lowered {
  std::unique_ptr<tenon_graph> graph;
  NodeList nodes;  // those that count, each after what it reads
  std::map<std::string, tenon_type> states;
  std::unordered_set<const tenon_value*> hollow{};  // as padding.hpp defines it
  ValueList stored{};                               // values that no loop may compute a second time
};

// Copies what the graph's assignments depend on, in ops that the device can run.
Lowered lower(const tenon_graph& source, const tenon_device& device, tenon_precision precision);

// A plugin's kernel for this node on this device, or null.
const Offering<tenon_kernel_source>* plugin_kernel(const tenon_device& device,
                                                   const tenon_node& node);

}  // namespace tenon
