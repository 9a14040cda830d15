// Emits a graph file's nodes for one batch.
#pragma once

#include "recipe/graph_file.hpp"
#include "registry/callbacks.hpp"

namespace tenon::recipe {

class Replay {
 public:
  // `arguments` are what the nodes "input" give. Each has a row for each sample.
  Replay(const GraphFile& file, const GraphFile::Function& function, Values arguments)
      : file_(file), function_(function), arguments_(std::move(arguments)) {}

  // Emits the nodes that are left before `end`. The variables must have been declared, and `scope`
  // must own those that these nodes update.
  void emit_until(size_t end, tenon_scope& scope);
  Value value(size_t node) const { return values_.at(node); }

 private:
  tenon_attrs attrs_for_batch(const GraphFile::Node& node) const;
  const GraphFile::Variable& variable_of(AttrsView attrs) const;
  Value emit_node(const GraphFile::Node& node, tenon_scope& scope) const;

  const GraphFile& file_;
  const GraphFile::Function& function_;
  Values arguments_;
  Values values_;
};

}  // namespace tenon::recipe
