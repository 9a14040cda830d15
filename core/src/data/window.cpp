#include "data/window.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <atomic>

#include "runtime/transfers.hpp"
#include "tenon/ops.hpp"

namespace tenon::training {
namespace {

constexpr const char* kWindowRowsState = "window/rows";
constexpr const char* kWindowPlaceState = "window/place";

// Gives the system the pages that lie wholly within these bytes.
void discard(void* start, size_t bytes) {
  const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  if (std::align(page, page, start, bytes) != nullptr) {
    madvise(start, bytes / page * page, MADV_DONTNEED);
  }
}

}  // namespace

void Window::build_seek(Graph graph, int64_t half) const {
  assign(kWindowPlaceState, constant(graph, TENON_I32, {}, half * half_rows));
}

Value Window::take(Graph graph, const Column& inputs, int64_t count) const {
  Shape shape = inputs.shape;
  shape[0] = 2 * half_rows;
  const Value place = state(graph, kWindowPlaceState, TENON_I32, {});
  assign(kWindowPlaceState, place + count);
  return gather(state(graph, kWindowRowsState, inputs.dtype, shape),
                iota(graph, TENON_I32, {count}) + place);
}

void Window::fill(const Session& session, int64_t half, const Column& inputs,
                  std::span<const int32_t> rows) const {
  const auto width = static_cast<size_t>(row_bytes(inputs));
  write_ahead(session, {kWindowRowsState, half * half_rows * width, rows.size() * width},
              [&](char* to) {
                for (const int32_t row : rows) {
                  if (row >= 0 && row < inputs.shape[0]) {
                    std::memcpy(to, inputs.memory.get() + row * width, width);
                  } else {
                    std::memset(to, 0, width);
                  }
                  to += width;
                }
              });
}

void move_to_device(const Session& session, const std::string& state, Column& column) {
  constexpr size_t kPieceBytes = size_t{4} << 20;
  const auto total = static_cast<size_t>(column.bytes());
  char* start = column.memory.get();
  const bool alone = column.memory.use_count() == 1;
  std::atomic_thread_fence(std::memory_order_acquire);  // another thread may have just let go
  for (size_t done = 0; done < total; done += kPieceBytes) {
    const size_t bytes = std::min(kPieceBytes, total - done);
    write_part(session, {state, done, bytes}, start + done);
    if (alone) discard(start + done, bytes);
  }
  column.memory.reset();
}

}  // namespace tenon::training
