// Turns a group of results, with everything that is inlined into them, into one loop.
#pragma once

#include <unordered_set>

#include "compiler/passes/access.hpp"
#include "compiler/passes/primitives.hpp"

namespace tenon {

using ValueSet = std::unordered_set<const tenon_value*>;

struct LoopSketch {
  Domain domain;
  std::vector<tenon_instruction> instructions;
  ValueList inputs;
  NodeList stored;  // for each output, the root whose result or state it is

  bool reduces() const { return domain.outer_points() != domain.points(); }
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

// `roots` are assignments and nodes whose results are in memory, each after those that it reads.
LoopOutcome sketch_loop(const NodeList& roots, const LoopRules& rules);

std::unique_ptr<LoopBody> finish_loop(LoopSketch sketch);

}  // namespace tenon
