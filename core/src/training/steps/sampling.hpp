// Which rows a program works on. Each run finds its rows ready in a state and prepares those of the
// next, so that no kernel on the way to the loss has to wait for them.
#pragma once

#include "model/job_values.hpp"
#include "tenon/session.hpp"
#include "training/steps/plan.hpp"
#include "training/steps/task.hpp"

namespace tenon::training {

// Consecutive positions that move on by their own number with each run of a program.
class Cursor {
 public:
  Cursor(std::string name, int64_t width) : state_(std::move(name)), width_(width) {}

  // Makes that place the first.
  void seek(Graph graph, int64_t place) const;
  // I32 [width].
  Value take(Graph graph) const;

 private:
  std::string state_;
  int64_t width_;
};

// Puts the training rows in the order of the epoch that is about to start.
void start_sampling(Graph graph, const Task& task, const Batching& batching);
// Skips to that batch of the epoch that has just started.
void seek_sampling(const Session& session, const Batching& batching, int64_t batch);
// The rows of `count` batches of the epoch in hand, from its batch `first`.
std::vector<int32_t> read_order(const Session& session, const Batching& batching, int64_t first,
                                int64_t count);
// The rows of the next full batch, I32.
Value ready_rows(Graph graph, const Batching& batching);
// The same, and makes the batch after it ready.
Value sample_rows(Graph graph, const Batching& batching);
// The rows of the short batch that ends the epoch.
Value last_rows(Graph graph, const Batching& batching);

}  // namespace tenon::training
