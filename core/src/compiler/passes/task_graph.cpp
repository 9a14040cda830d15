#include "compiler/passes/task_graph.hpp"

#include <algorithm>
#include <array>
#include <ranges>
#include <unordered_set>
#include <utility>

namespace tenon {

// Breadth first from some tasks, one edge at a time, since a task may have thousands. Going
// backward, it negates ranks and positions.
class TaskGraph::Search {
 public:
  enum class Outcome : uint8_t { kGoesOn, kEnded, kCameBack };

  Search(const std::vector<Entry>& all, const std::set<size_t>& tasks, bool forward)
      : all_(&all), tasks_(&tasks), forward_(forward), queue_(tasks.begin(), tasks.end()) {
    for (const size_t task : tasks) {
      last_rank_ = std::max(last_rank_, rank(task));
      last_position_ = std::max(last_position_, forward ? all[task].follows : -all[task].precedes);
    }
    edge_ = edges().begin();
  }

  Outcome step() {
    while (edge_ == edges().end()) {
      if (++current_ == queue_.size()) return Outcome::kEnded;
      edge_ = edges().begin();
    }
    const size_t next = *edge_++;
    if (tasks_->contains(next)) {
      return current_ < tasks_->size() ? Outcome::kGoesOn : Outcome::kCameBack;
    }
    const Entry& entry = (*all_)[next];
    if ((forward_ ? entry.precedes : -entry.follows) <= last_position_) return Outcome::kCameBack;
    if (rank(next) > last_rank_) {
      next_rank_ = std::min(next_rank_, rank(next));
    } else if (seen_.insert(next).second) {
      queue_.push_back(next);
    }
    return Outcome::kGoesOn;
  }

  // Once it has ended: gives all its tasks the furthest of their ranks, and spreads those that it
  // found over the gap beyond. False if that is too narrow.
  bool rank_anew(std::vector<Entry>& all) const {
    std::vector<size_t> found(queue_.begin() + std::ssize(*tasks_), queue_.end());
    std::ranges::sort(found, {}, [&](size_t task) { return rank(task); });
    const int64_t gap = std::min(next_rank_, last_rank_ + kRankSpacing) - last_rank_;
    const int64_t spacing = gap / (std::ssize(found) + 1);
    const int64_t sign = forward_ ? 1 : -1;
    for (const size_t task : *tasks_) all[task].rank = sign * last_rank_;
    for (int64_t i = 0; i < std::ssize(found); ++i) {
      all[found[i]].rank = sign * (last_rank_ + (i + 1) * spacing);
    }
    return spacing > 0;
  }

  static constexpr int64_t kRankSpacing = int64_t{1} << 36;

 private:
  int64_t rank(size_t task) const { return (*all_)[task].rank * (forward_ ? 1 : -1); }
  const std::set<size_t>& edges() const {
    const Entry& entry = (*all_)[queue_[current_]];
    return forward_ ? entry.after : entry.before;
  }

  const std::vector<Entry>* all_;
  const std::set<size_t>* tasks_;
  bool forward_;
  std::vector<size_t> queue_;  // the tasks, then what it has found
  std::unordered_set<size_t> seen_;
  size_t current_ = 0;
  std::set<size_t>::const_iterator edge_;
  int64_t last_rank_ = INT64_MIN;
  int64_t last_position_ = INT64_MIN;
  int64_t next_rank_ = INT64_MAX;  // the least beyond `last_rank_` that an edge led to
};

TaskGraph::TaskGraph(size_t items) : tasks_(items), task_of_(items) {
  for (size_t item = 0; item < items; ++item) {
    tasks_[item].items = {item};
    task_of_[item] = item;
  }
}

void TaskGraph::add_edge(size_t before, size_t after) {
  link(before, after);
  indexed_ = false;
}

void TaskGraph::link(size_t before, size_t after) {
  const size_t from = task_of(before);
  const size_t to = task_of(after);
  if (from == to) return;
  tasks_[from].after.insert(to);
  tasks_[to].before.insert(from);
}

std::vector<int64_t> TaskGraph::heights(const std::vector<size_t>& ordered) const {
  std::vector<int64_t> height(tasks_.size());
  for (const size_t task : ordered | std::views::reverse) {
    for (const size_t next : tasks_[task].after) {
      height[task] = std::max(height[task], height[next] + 1);
    }
  }
  return height;
}

void TaskGraph::build_indexes() {
  const std::vector<size_t> ordered = order();
  for (int64_t i = 0; i < std::ssize(ordered); ++i) {
    Entry& entry = tasks_[ordered[i]];
    entry.rank = i * Search::kRankSpacing;
    entry.follows = -1;
    entry.precedes = INT64_MAX;
  }
  const std::vector<int64_t> height = heights(ordered);
  const auto height_of = [&](size_t task) { return height[task]; };
  size_t critical = std::ranges::max(ordered, {}, height_of);
  for (int64_t position = 0;; ++position) {
    Entry& entry = tasks_[critical];
    entry.follows = entry.precedes = position;
    if (entry.after.empty()) break;
    critical = std::ranges::max(entry.after, {}, height_of);
  }
  for (const size_t task : ordered) {
    Entry& entry = tasks_[task];
    for (const size_t earlier : entry.before) {
      entry.follows = std::max(entry.follows, tasks_[earlier].follows);
    }
  }
  for (const size_t task : ordered | std::views::reverse) {
    Entry& entry = tasks_[task];
    for (const size_t later : entry.after) {
      entry.precedes = std::min(entry.precedes, tasks_[later].precedes);
    }
  }
  indexed_ = true;
}

std::optional<TaskGraph::Search> TaskGraph::search_around(const std::set<size_t>& tasks) {
  if (!indexed_) build_indexes();
  std::array sides{Search(tasks_, tasks, true), Search(tasks_, tasks, false)};
  while (true) {
    for (Search& side : sides) {
      ++edges_searched_;
      const Search::Outcome outcome = side.step();
      if (outcome == Search::Outcome::kCameBack) return std::nullopt;
      if (outcome == Search::Outcome::kEnded) return std::move(side);
    }
  }
}

bool TaskGraph::can_merge(const std::set<size_t>& tasks) {
  return search_around(tasks).has_value();
}

size_t TaskGraph::merge(const std::set<size_t>& tasks) {
  const std::optional<Search> side = search_around(tasks);
  indexed_ = side && side->rank_anew(tasks_);
  const size_t kept = *tasks.begin();
  for (const size_t task : tasks) {
    if (task == kept) continue;
    const Entry entry = std::exchange(tasks_[task], {});
    tasks_[kept].follows = std::max(tasks_[kept].follows, entry.follows);
    tasks_[kept].precedes = std::min(tasks_[kept].precedes, entry.precedes);
    for (const size_t item : entry.items) {
      task_of_[item] = kept;
      tasks_[kept].items.push_back(item);
    }
    for (const size_t before : entry.before) {
      tasks_[before].after.erase(task);
      link(before, kept);
    }
    for (const size_t after : entry.after) {
      tasks_[after].before.erase(task);
      link(kept, after);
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
  const std::vector<int64_t> height = heights(ordered);
  const int64_t deepest = height.empty() ? 0 : std::ranges::max(height);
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
