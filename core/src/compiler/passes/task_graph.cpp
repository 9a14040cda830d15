#include "compiler/passes/task_graph.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

namespace tenon {

TaskGraph::TaskGraph(size_t items) : tasks_(items), task_of_(items) {
  for (size_t item = 0; item < items; ++item) {
    tasks_[item].items = {item};
    task_of_[item] = item;
  }
}

void TaskGraph::add_edge(size_t before, size_t after) {
  const size_t from = task_of(before);
  const size_t to = task_of(after);
  if (from == to) return;
  tasks_[from].after.insert(to);
  tasks_[to].before.insert(from);
}

bool TaskGraph::can_merge(const std::set<size_t>& tasks) const {
  std::vector<size_t> pending;
  for (const size_t task : tasks) {
    for (const size_t next : tasks_[task].after) {
      if (!tasks.contains(next)) pending.push_back(next);
    }
  }
  std::vector<bool> seen(tasks_.size());
  while (!pending.empty()) {
    const size_t task = pending.back();
    pending.pop_back();
    if (tasks.contains(task)) return false;
    if (seen[task]) continue;
    seen[task] = true;
    pending.insert(pending.end(), tasks_[task].after.begin(), tasks_[task].after.end());
  }
  return true;
}

size_t TaskGraph::merge(const std::set<size_t>& tasks) {
  const size_t kept = *tasks.begin();
  for (const size_t task : tasks) {
    if (task == kept) continue;
    const Entry entry = std::exchange(tasks_[task], {});
    for (const size_t item : entry.items) {
      task_of_[item] = kept;
      tasks_[kept].items.push_back(item);
    }
    for (const size_t before : entry.before) {
      tasks_[before].after.erase(task);
      add_edge(before, kept);
    }
    for (const size_t after : entry.after) {
      tasks_[after].before.erase(task);
      add_edge(kept, after);
    }
  }
  std::ranges::sort(tasks_[kept].items);
  return kept;
}

std::vector<size_t> TaskGraph::order(const std::function<bool(size_t task)>& hurries) const {
  std::vector<size_t> waiting_for(tasks_.size());
  std::set<std::pair<bool, size_t>> ready;
  const auto release = [&](size_t task) { ready.emplace(!hurries || !hurries(task), task); };
  for (size_t task = 0; task < tasks_.size(); ++task) {
    waiting_for[task] = tasks_[task].before.size();
    if (waiting_for[task] == 0 && task_of(task) == task) release(task);
  }
  std::vector<size_t> ordered;
  while (!ready.empty()) {
    ordered.push_back(ready.extract(ready.begin()).value().second);
    for (const size_t next : tasks_[ordered.back()].after) {
      if (--waiting_for[next] == 0) release(next);
    }
  }
  return ordered;
}

std::vector<int64_t> TaskGraph::depths(const std::function<bool(size_t task)>& waits) const {
  const std::vector<size_t> ordered = order();
  std::vector<int64_t> height(tasks_.size());
  int64_t deepest = 0;
  for (const size_t task : ordered | std::views::reverse) {
    for (const size_t next : tasks_[task].after) {
      height[task] = std::max(height[task], height[next] + 1);
    }
    deepest = std::max(deepest, height[task]);
  }
  std::vector<int64_t> depth(tasks_.size());
  for (const size_t task : ordered) {
    if (waits(task)) depth[task] = deepest - height[task];
    for (const size_t next : tasks_[task].after) {
      depth[next] = std::max(depth[next], depth[task] + 1);
    }
  }
  return depth;
}

}  // namespace tenon
