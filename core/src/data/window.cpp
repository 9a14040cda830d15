#include "data/window.hpp"

#include <atomic>
#include <cstring>

#include "data/given_tensors.hpp"
#include "runtime/states.hpp"
#include "runtime/transfers.hpp"

namespace tenon {
namespace {

constexpr const char* kWindowCursorState = "window/cursor";

void upload(const Session& session, const std::string& state, const Column& column) {
  if (column.on_device) return converter_of(column).copy(tensor_rows(column), session, state);
  const bool alone = column.source.use_count() == 1;
  std::atomic_thread_fence(std::memory_order_acquire);  // another thread may have just let go
  const size_t width = column.row_bytes();
  column.each_piece([&](int64_t first, int64_t count, const char* rows) {
    write_part(session, {state, first * width, count * width}, rows);
    if (alone) column.source->discard_before(column.source_row(first + count - 1) + 1);
  });
}

}  // namespace

int64_t streamed_row_bytes(const Split& split) {
  int64_t bytes = 0;
  for (const Column* column : split.columns()) {
    if (may_stream(*column)) bytes += column->row_bytes();
  }
  return bytes;
}

Value Window::gather(const Split& split, const Column& column, Value rows) const {
  const Graph graph = rows.graph();
  if (!streams(split, column)) {
    return tenon::gather(state(graph, split.state_of(column), column.dtype, column.shape), rows);
  }
  const Value cursor = state(graph, kWindowCursorState, TENON_I32, {});
  assign(kWindowCursorState, cursor + rows.dim(0));
  return tenon::gather(
      state(graph, state_of(column), column.dtype, column.batch_shape(2 * half_rows)),
      iota(graph, TENON_I32, {rows.dim(0)}) + cursor);
}

void Window::build_seek(Graph graph, int64_t half) const {
  assign(kWindowCursorState, constant(graph, TENON_I32, {}, half * half_rows));
}

void Window::fill(const Session& session, int64_t half, const Split& split,
                  std::span<const int32_t> rows) const {
  for (const Column* column : split.columns()) {
    if (state_bytes(*session.get(), state_of(*column)) == 0) continue;
    const size_t width = column->row_bytes();
    const auto copy = [&](char* to) {
      for (const int32_t row : rows) {
        if (row >= 0 && row < column->rows()) {
          column->source->read(column->source_row(row), 1, to);
        } else {
          std::memset(to, 0, width);
        }
        to += width;
      }
    };
    const StatePart part{state_of(*column), half * half_rows * width, rows.size() * width};
    // Only one copy of each turn may run ahead of the queued work.
    if (column == &split.inputs) {
      write_ahead(session, part, copy);
    } else {
      std::vector<char> bytes(part.bytes);
      copy(bytes.data());
      write_part(session, part, bytes.data());
    }
  }
}

void move_to_device(const Session& session, Split& split) {
  for (Column* column : split.columns()) {
    const std::string state = split.state_of(*column);
    if (state_bytes(*session.get(), state) == 0) continue;
    upload(session, state, *column);
    column->source.reset();
    column->on_device.reset();
  }
}

}  // namespace tenon
