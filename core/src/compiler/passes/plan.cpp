#include "compiler/passes/plan.hpp"

#include <numeric>

#include "compiler/passes/exchanges.hpp"
#include "compiler/passes/primitives.hpp"

namespace {

// A table counts as all that a loop could gather from it, so that no plan follows a data set's
// size.
int64_t elements_read(const tenon_node& node) {
  std::vector<int64_t> counts;
  counts.reserve(node.inputs.size());
  for (const tenon_value* input : node.inputs) counts.push_back(input->elements());
  if (node.loop) {
    const tenon_loop& loop = node.loop->view;
    const int64_t points = tenon::element_count({loop.dims, loop.dims + loop.rank});
    for (const tenon_instruction& step : node.loop->instructions) {
      if (step.opcode == TENON_LOOP_GATHER) counts[step.buffer] = points;
    }
  }
  return std::reduce(counts.begin(), counts.end());
}

}  // namespace

tenon_plan::tenon_plan(tenon::NodeList nodes, const tenon_device& device)
    : nodes_(std::move(nodes)), device_(device), graph_(nodes_.size()) {
  // Each storage is written once: a temporary before its readers, a state after them.
  std::unordered_map<int64_t, size_t> writer;
  for (size_t item = 0; item < nodes_.size(); ++item) {
    item_of_[nodes_[item]] = item;
    for (const auto& output : nodes_[item]->outputs) writer[output->storage] = item;
  }
  for (size_t item = 0; item < nodes_.size(); ++item) {
    for (const tenon_value* input : nodes_[item]->inputs) {
      const auto other = writer.find(input->storage);
      if (other == writer.end()) continue;
      graph_.add_edge(std::min(item, other->second), std::max(item, other->second));
    }
  }
  tenon::order_exchanges(nodes_, graph_);
}

int64_t tenon_plan::depth(const tenon_node* node) {
  // What makes much more than it reads, such as every sample's gradient, is best made late. So is
  // a loop with a slow instruction, which would hold up whatever shares its launch.
  const auto waits = [&](size_t task) {
    // What goes to other ranks should be on its way early.
    for (const size_t next : graph_.successors(task)) {
      if (tenon::is_exchange(*nodes_[next])) return false;
    }
    constexpr int64_t kSmall = 1 << 14;
    int64_t growth = 0;
    for (const size_t item : graph_.items(task)) {
      const auto& loop = nodes_[item]->loop;
      if (loop && tenon::count_slow(loop->instructions) > 0) return true;
      growth -= elements_read(*nodes_[item]);
      for (const auto& output : nodes_[item]->outputs) growth += output->elements();
      if (growth > kSmall) return true;
    }
    return false;
  };
  if (depths_.empty()) depths_ = graph_.depths(waits);
  return depths_[graph_.task_of(item_of_.at(node))];
}

bool tenon_plan::merge(const std::vector<const tenon_node*>& nodes) {
  std::set<size_t> tasks;
  for (const tenon_node* node : nodes) {
    tasks.insert(graph_.task_of(item_of_.at(node)));
    if (tenon::plugin_kernel(device_, *node) != nullptr || tenon::is_exchange(*node)) return false;
  }
  if (tasks.empty() || !graph_.can_merge(tasks)) return false;
  graph_.merge(tasks);
  depths_.clear();
  return true;
}

std::vector<tenon::NodeList> tenon_plan::tasks() const {
  std::vector<tenon::NodeList> all;
  const auto exchanges = [&](size_t task) { return tenon::is_exchange(*nodes_[task]); };
  for (const size_t task : graph_.order(exchanges)) {
    tenon::NodeList& members = all.emplace_back();
    for (const size_t item : graph_.items(task)) members.push_back(nodes_[item]);
  }
  return all;
}

namespace tenon {

void lend_plans(tenon_host& table) {
  table.plan_node = [](const tenon_plan* plan, size_t index) -> const tenon_node* {
    return plan && index < plan->nodes().size() ? plan->nodes()[index] : nullptr;
  };
  table.plan_depth = [](tenon_plan* plan, const tenon_node* node) {
    int64_t depth = -1;
    guard([&] { depth = non_null(plan, "the plan").depth(node); });
    return depth;
  };
  table.plan_merge = [](tenon_plan* plan, const tenon_node* const* nodes, size_t count) {
    int32_t merged = 0;
    guard([&] {
      require(nodes != nullptr, "the nodes are null");
      merged = non_null(plan, "the plan").merge({nodes, nodes + count}) ? 1 : 0;
    });
    return merged;
  };
}

}  // namespace tenon
