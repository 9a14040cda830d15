#include "training/steps/sampling.hpp"

#include <numeric>

#include "runtime/transfers.hpp"
#include "training/steps/shuffle.hpp"

namespace tenon::training {
namespace {

constexpr const char* kOrderState = "sampling/order";
constexpr const char* kRowsState = "sampling/rows";
constexpr const char* kCursorState = "sampling/cursor";

// Where the batch after the one in kRowsState lies in the order.
Cursor upcoming(const Batching& batching) { return {kCursorState, batching.size}; }

}  // namespace

void Cursor::seek(Graph graph, int64_t place) const {
  assign(state_, iota(graph, TENON_I32, {width_}) + place);
}

Value Cursor::take(Graph graph) const {
  const Value positions = state(graph, state_, TENON_I32, {width_});
  assign(state_, positions + width_);
  return positions;
}

void start_sampling(Graph graph, const Task& task, const Batching& batching) {
  const model::JobValues job = model::job_values(graph);
  const Value key = hash(model::derive_key(job.seed, "/order"), job.step / job.steps_per_epoch);
  const Value order =
      task.job.shuffle ? shuffled(key, batching.rows) : iota(graph, TENON_I32, {batching.rows});
  assign(kOrderState, order);
  assign(kRowsState, slice(order, 0, 0, batching.size));
  upcoming(batching).seek(graph, batching.size);
}

void seek_sampling(const Session& session, const Batching& batching, int64_t batch) {
  const auto order = session.read<int32_t>(kOrderState, batching.rows);
  const int64_t first = batch * batching.size;
  std::vector<int32_t> rows(batching.size);
  std::copy_n(&order.at(first), std::min(batching.size, batching.rows - first), rows.begin());
  session.write(kRowsState, rows);
  std::iota(rows.begin(), rows.end(), static_cast<int32_t>(first + batching.size));
  session.write(kCursorState, rows);
}

Value ready_rows(Graph graph, const Batching& batching) {
  return state(graph, kRowsState, TENON_I32, {batching.size});
}

Value sample_rows(Graph graph, const Batching& batching) {
  const Value order = state(graph, kOrderState, TENON_I32, {batching.rows});
  assign(kRowsState, gather(order, upcoming(batching).take(graph)));
  return ready_rows(graph, batching);
}

std::vector<int32_t> read_order(const Session& session, const Batching& batching, int64_t first,
                                int64_t count) {
  const int64_t start = first * batching.size;
  std::vector<int32_t> rows(std::min(count * batching.size, batching.rows - start));
  read_part(session, {kOrderState, start * sizeof(int32_t), rows.size() * sizeof(int32_t)},
            rows.data());
  return rows;
}

Value last_rows(Graph graph, const Batching& batching) {
  return slice(ready_rows(graph, batching), 0, 0, batching.last_size());
}

}  // namespace tenon::training
