#include "runtime/tensors/sweep.hpp"

#include <numeric>

#include "registry/loading/open_device.hpp"
#include "runtime/compile.hpp"
#include "runtime/states.hpp"
#include "runtime/transfers.hpp"

namespace tenon::tensors {
namespace {

constexpr const char* kChunkState = "sweep/chunk";
constexpr const char* kCountState = "sweep/count";
constexpr int64_t kChunkElements = int64_t{1} << 22;

// A program runs only a few times, which does not repay recording it.
constexpr tenon_session_options kOptions{
    .size = sizeof(tenon_session_options), .precision = TENON_PRECISION_FP32, .no_replay = 1};

}  // namespace

std::vector<int32_t> row_range(int64_t first, int64_t count) {
  std::vector<int32_t> rows(count);
  std::iota(rows.begin(), rows.end(), static_cast<int32_t>(first));
  return rows;
}

void each_run(std::span<const int32_t> rows,
              const std::function<void(int64_t index, int64_t first, int64_t count)>& visit) {
  for (int64_t start = 0, end = 1; start < std::ssize(rows); start = end++) {
    while (end < std::ssize(rows) && rows[end] == rows[end - 1] + 1) ++end;
    visit(start, rows[start], end - start);
  }
}

Sweep::Sweep(Borrowed tensor, const Build& build)
    : tensor_(std::move(tensor)),
      chunk_rows_(std::clamp<int64_t>(kChunkElements / tensor_.columns(), 1, tensor_.rows())),
      session_(tensor_.site().device, kOptions) {
  program_ = compile_built(tensor_.site().context, session_, "read a tensor", [&](Graph graph) {
    Shape shape = tensor_.shape();
    shape[0] = chunk_rows_;
    const Value result = build(state(graph, kChunkState, tensor_.dtype(), shape));
    result_bytes_ = result.bytes();
    assign(kResultState, result);
  });
  session_.allocate();
}

void Sweep::run(std::span<const int32_t> rows,
                const std::function<void(int64_t index, int64_t count)>& after) const {
  const tenon_device& device = *tensor_.site().device;
  const int64_t width = tensor_.row_bytes();
  for (int64_t done = 0; done < std::ssize(rows); done += chunk_rows_) {
    const int64_t count = std::min(chunk_rows_, std::ssize(rows) - done);
    char* chunk = device_memory(session_, {kChunkState, 0, static_cast<size_t>(count * width)});
    each_run(rows.subspan(done, count), [&](int64_t index, int64_t first, int64_t length) {
      device.copy(chunk + index * width, tensor_.data() + first * width, length * width);
    });
    if (state_bytes(*session_.get(), kCountState) > 0) {
      session_.write(kCountState, std::vector{static_cast<int32_t>(count)});
    }
    session_.run(program_);
    after(done, count);
  }
}

void Sweep::copy(std::span<const int32_t> rows, const Session& to, const std::string& state) const {
  const auto width = static_cast<size_t>(result_bytes_ / chunk_rows_);
  run(rows, [&](int64_t index, int64_t count) {
    const size_t bytes = count * width;
    tensor_.site().device->copy(device_memory(to, {state, index * width, bytes}),
                                device_memory(session_, {kResultState, 0, bytes}), bytes);
  });
  // The program may change or free its tensor once the call returns.
  session_.wait();
}

Value as_table(Value chunk, tenon_dtype dtype) {
  return reshape(cast(chunk, dtype), {chunk.dim(0), chunk.elements() / chunk.dim(0)});
}

Value without_leftovers(Value table, double filler) {
  const Graph graph = table.graph();
  const Value row = iota(graph, TENON_I32, {table.dim(0), 1});
  return select(less(row, state(graph, kCountState, TENON_I32, {})), table, filler);
}

std::optional<int64_t> first_faulty_row(const Borrowed& tensor, const Sweep::Build& faults) {
  const Sweep sweep(tensor, [&](Value chunk) {
    const Value faulty = less(0, max(without_leftovers(as_table(faults(chunk)), 0), {1}));
    return select(max(faulty, {0}), argmax(faulty, {0}), -1);
  });
  std::optional<int64_t> first;
  sweep.summarise<int32_t>(row_range(0, tensor.rows()), [&](int64_t index, const auto& found) {
    if (!first && found[0] >= 0) first = index + found[0];
  });
  return first;
}

}  // namespace tenon::tensors
