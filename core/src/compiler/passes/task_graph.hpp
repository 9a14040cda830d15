// Dependencies between numbered items, which can be merged into larger tasks.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <set>
#include <vector>

namespace tenon {

// A task goes by the number of its first item.
class TaskGraph {
 public:
  explicit TaskGraph(size_t items);

  void add_edge(size_t before, size_t after);
  size_t task_of(size_t item) const { return task_of_[item]; }
  const std::vector<size_t>& items(size_t task) const { return tasks_[task].items; }
  const std::set<size_t>& predecessors(size_t task) const { return tasks_[task].before; }
  const std::set<size_t>& successors(size_t task) const { return tasks_[task].after; }

  // False if some other task would have to run between these.
  bool can_merge(const std::set<size_t>& tasks) const;
  size_t merge(const std::set<size_t>& tasks);

  // The tasks in a valid order that keeps as close to their numbers as it can, except that one that
  // `hurries` comes as soon as those before it have.
  std::vector<size_t> order(const std::function<bool(size_t task)>& hurries = nullptr) const;
  // By task: a number above those of all before it. It is as low as can be or, for one that
  // `waits`, as high as can be without raising the highest.
  std::vector<int64_t> depths(const std::function<bool(size_t task)>& waits) const;

 private:
  struct Entry {
    std::vector<size_t> items;  // ascending; empty once merged into another
    std::set<size_t> before;
    std::set<size_t> after;
  };

  std::vector<Entry> tasks_;
  std::vector<size_t> task_of_;
};

}  // namespace tenon
