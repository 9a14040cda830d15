// The host's side of tenon_plan: a fused program's nodes, which the backend may merge into tasks.
#pragma once

#include "compiler/passes/lower.hpp"
#include "compiler/passes/task_graph.hpp"

struct tenon_plan {
  tenon_plan(tenon::NodeList nodes, const tenon_device& device);

  const tenon::NodeList& nodes() const { return nodes_; }
  int64_t depth(const tenon_node* node);
  bool merge(const std::vector<const tenon_node*>& nodes);

  // In the order in which they run.
  std::vector<tenon::NodeList> tasks() const;

 private:
  tenon::NodeList nodes_;
  const tenon_device& device_;
  std::unordered_map<const tenon_node*, size_t> item_of_;
  tenon::TaskGraph graph_;
  std::vector<int64_t> depths_;  // empty when out of date
};

namespace tenon {

void lend_plans(tenon_host& table);

}  // namespace tenon
