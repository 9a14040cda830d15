// Dependencies between numbered items, which can be merged into larger tasks.
//
// Tasks can merge unless a path leaves them and comes back. With the edges a -> b, b -> c and
// a -> c, a can merge with b, but not with c alone: b would have to run in the middle.
//
// Two indexes keep that search short, however deep the graph is:
// - Each task has a rank, which rises along every edge. A path between some tasks stays between
//   their ranks. The search runs forward and backward in turn, and ends when either side does.
//   A merge then ranks anew only the tasks which that side found.
// - Each task knows where it meets the graph's longest path, the critical path. One that leads
//   into its 5th task must precede one that follows its 90th, with no walk in between. That settles
//   a layer's forward loop against its backward loop.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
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
  bool can_merge(const std::set<size_t>& tasks);
  // `can_merge` must hold. Gives the merged task.
  size_t merge(const std::set<size_t>& tasks);

  // The tasks in a valid order that keeps as close to their numbers as it can, except that one that
  // `hurries` comes as soon as those before it have.
  std::vector<size_t> order(const std::function<bool(size_t task)>& hurries = nullptr) const;
  // By task: a number above those of all before it. It is as low as can be or, for one that
  // `waits`, as high as can be without raising the highest.
  std::vector<int64_t> depths(const std::function<bool(size_t task)>& waits) const;

  // The edges that all searches have followed so far.
  int64_t edges_searched() const { return edges_searched_; }

 private:
  struct Entry {
    std::vector<size_t> items;  // ascending; empty once merged into another
    std::set<size_t> before;
    std::set<size_t> after;
    int64_t rank = 0;
    // Positions on the critical path: the last that leads here, and the first that this leads to.
    int64_t follows = -1;
    int64_t precedes = INT64_MAX;
  };
  class Search;

  void link(size_t before, size_t after);
  // By task, the most tasks that must follow it.
  std::vector<int64_t> heights(const std::vector<size_t>& ordered) const;
  void build_indexes();
  // The side that ended first, or none if a path leaves the tasks and comes back.
  std::optional<Search> search_around(const std::set<size_t>& tasks);

  std::vector<Entry> tasks_;
  std::vector<size_t> task_of_;
  bool indexed_ = false;
  int64_t edges_searched_ = 0;
};

}  // namespace tenon
