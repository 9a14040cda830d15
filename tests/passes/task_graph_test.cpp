// Which tasks can merge, against a search of the whole graph.
#include "compiler/passes/task_graph.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <random>

namespace tenon::test {
namespace {

bool path_comes_back(const TaskGraph& graph, const std::set<size_t>& tasks) {
  std::set<size_t> outside;
  for (std::vector<size_t> pending(tasks.begin(), tasks.end()); !pending.empty();) {
    const size_t task = pending.back();
    pending.pop_back();
    for (const size_t next : graph.successors(task)) {
      if (tasks.contains(next) && outside.contains(task)) return true;
      if (!tasks.contains(next) && outside.insert(next).second) pending.push_back(next);
    }
  }
  return false;
}

TEST(Tasks, MergeUnlessAPathLeavesThemAndComesBack) {
  std::mt19937_64 engine(1);  // NOLINT(bugprone-random-generator-seed)
  int merged = 0;
  int refused = 0;
  for (int round = 0; round < 300; ++round) {
    std::vector<size_t> order(2 + engine() % 120);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::shuffle(order, engine);
    const auto any = [&] { return engine() % order.size(); };
    TaskGraph graph(order.size());
    for (size_t edges = engine() % (3 * order.size()); edges > 0; --edges) {
      const auto [first, second] = std::minmax({any(), any()});
      graph.add_edge(order[first], order[second]);
    }
    for (int attempt = 0; attempt < 150; ++attempt) {
      std::set<size_t> tasks;
      for (size_t count = 2 + engine() % 3; count > 0; --count) tasks.insert(graph.task_of(any()));
      const bool possible = graph.can_merge(tasks);
      ASSERT_EQ(possible, !path_comes_back(graph, tasks)) << "round " << round;
      ++(possible ? merged : refused);
      if (possible) graph.merge(tasks);
    }
  }
  EXPECT_GT(merged, 5000);
  EXPECT_GT(refused, 5000);
}

// The forward pass, the backward pass, and then the updates, which all read one learning rate.
int64_t edges_searched_in_a_step(size_t layers) {
  const auto backward = [&](size_t layer) { return 2 * layers - 1 - layer; };
  const size_t rate = 2 * layers;
  const auto update = [&](size_t layer) { return rate + 1 + layer; };
  TaskGraph graph(update(layers));
  for (size_t task = 1; task < rate; ++task) graph.add_edge(task - 1, task);
  for (size_t layer = 0; layer < layers; ++layer) {
    graph.add_edge(layer, backward(layer));
    graph.add_edge(backward(layer), update(layer));
    graph.add_edge(rate, update(layer));
  }
  for (size_t layer = 0; layer + 1 < layers; ++layer) {
    EXPECT_FALSE(graph.can_merge({layer, backward(layer)}));
    EXPECT_TRUE(graph.can_merge({backward(layer), update(layer)}));
    graph.merge({backward(layer), update(layer)});
  }
  return graph.edges_searched();
}

TEST(Tasks, SearchesDoNotGrowWithAModelsDepth) {
  EXPECT_LE(edges_searched_in_a_step(1000), 11 * edges_searched_in_a_step(100));
}

}  // namespace
}  // namespace tenon::test
