// Saying which part of a model or a step some nodes are, for profiles.
#pragma once

#include "compiler/graph/graph.hpp"

namespace tenon {

// While it lives, the graph's new nodes form a section.
class Naming {
 public:
  Naming(Graph graph, std::string name, std::string type = {})
      : graph_(*graph.get()), section_{graph_.nodes.size(), 0, std::move(name), std::move(type)} {}
  Naming(const Naming&) = delete;
  Naming& operator=(const Naming&) = delete;
  ~Naming() {
    section_.end_node = graph_.nodes.size();
    graph_.sections.push_back(std::move(section_));
  }

 private:
  tenon_graph& graph_;
  Section section_;
};

}  // namespace tenon
