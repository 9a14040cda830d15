// Turns a group of results, with everything that is inlined into them, into one loop.
//
// The root s = reduce_sum(x * x, axes = [1]), with x [N, C], has the domain [N, reduced C], and:
//
//   0  load x, strides [C, 1]
//   1  mul 0, 0
//   2  reduce_sum 1
//   3  store 2 in s, strides [1, 0]
//
// Views and reshapes make no instruction: they only change the strides of the loads behind them.
#pragma once

#include "compiler/passes/access.hpp"
#include "compiler/passes/primitives.hpp"

namespace tenon {

// Of one graph. It does not tell a node's several results apart.
class ValueSet {
 public:
  bool contains(const tenon_value* value) const {
    return value->node->id < by_node_.size() && by_node_[value->node->id];
  }
  void insert(const tenon_value* value) {
    if (value->node->id >= by_node_.size()) by_node_.resize(value->node->graph->nodes.size());
    by_node_[value->node->id] = true;
  }

 private:
  std::vector<bool> by_node_;
};

struct LoopSketch {
  Domain domain;
  std::vector<tenon_instruction> instructions;
  ValueList inputs;
  NodeList stored;  // for each output, the root whose result or state it is
};

struct LoopOutcome {
  std::optional<LoopSketch> sketch;
  // Where there is no sketch because strides cannot reach this value's elements.
  tenon_value* obstacle = nullptr;
};

struct LoopRules {
  const ValueSet& in_memory;  // values that are loaded, or computed as roots, and never inlined
  int64_t max_fused_reduction;
  const ValueSet* wanted = nullptr;  // the roots' results that are read elsewhere; null for all
};

// A quick test of their sizes, without which `sketch_loop` gives nothing.
bool have_common_domain(const NodeList& roots);

// `roots` are assignments and nodes whose results are in memory, each after those that it reads.
LoopOutcome sketch_loop(const NodeList& roots, const LoopRules& rules);

std::unique_ptr<LoopBody> finish_loop(LoopSketch sketch);

}  // namespace tenon
