// Calls of device_code/rows.cuh.
#include <fmt/format.h>

#include <bit>
#include <numeric>

#include "codegen/part.hpp"

namespace tenon::cuda {
namespace {

// The columns of a row that one thread merges.
int64_t merged_together(Value rows) { return std::gcd(rows.dim(2), 16); }
int64_t count_merges(Value rows) { return rows.elements() / merged_together(rows); }
int64_t merges_in_block(Value rows, const Setting& setting) {
  return setting.slice ? setting.slice->of(count_merges(rows)) : kThreads;
}

}  // namespace

Part scatter_add_part(Node node, const Setting& setting, Arguments& arguments) {
  constexpr int64_t kMostSums = 5120;
  // What the function keeps beside its sums, at most.
  constexpr int64_t kListBytes = 26 << 10;
  const int64_t size = node.attrs().integer("size");
  const int64_t width = row_major_strides(node.output().shape())[node.attrs().integer("axis")];
  const int64_t tables = node.output().elements() / (size * width);
  const int64_t updates = node.input(1).elements();
  const auto columns = static_cast<int64_t>(std::bit_ceil(std::min<uint64_t>(width, 32)));
  const int64_t across = divide_up(width, columns);
  // Every block reads all indices, so there are no more blocks than run at once.
  const int64_t wanted_down =
      std::max<int64_t>(1, setting.target.multiprocessors / (tables * across));
  const int64_t rows = std::min(divide_up(size, wanted_down), kMostSums / columns);
  const int64_t down = divide_up(size, rows);
  return {fmt::format("const i64 table = block / {7};\n"
                      "scatter_add<{0}, {1}, {2}, {3}, {4}, {11}>({8} + table * {0} * {2}, {9}, "
                      "{10} + table * {1} * {2}, i64{{block / {5} % {6}}} * {3}, "
                      "i64{{block % {5}}} * {4});\n",
                      updates, size, width, rows, columns, across, down, across * down,
                      arguments.pointer(node.input(0)), arguments.pointer(node.input(1)),
                      arguments.pointer(node.output()), setting.data_independent),
          tables * down * across, 4 * rows * columns + kListBytes};
}

Part merge_rows_part(Node node, const Setting& setting, Arguments& arguments) {
  const Value rows = node.input(0);
  const int64_t own = merges_in_block(rows, setting);
  return {fmt::format(
              "for (i64 i = threadIdx.x; i < {0}; i += kThreads) {{\n"
              "merge_rows<{1}, {2}, {3}, {4}, {5}>({6}, {7}, {8}, i64{{block}} * {0} + i);\n}}\n",
              own, rows.dim(0), rows.dim(1), rows.dim(2), merged_together(rows),
              node.attrs().integer("size"), arguments.pointer(rows),
              arguments.pointer(node.input(1)), arguments.pointer(node.output())),
          divide_up(count_merges(rows), own), 0};
}

int64_t merge_rows_cycles(Node node, const Setting& setting) {
  const Value rows = node.input(0);
  const int64_t trips = divide_up(count_merges(rows), kThreads * setting.target.multiprocessors);
  return std::max(trips, divide_up(merges_in_block(rows, setting), kThreads)) *
         (kTripToCache + 8 * rows.dim(1));
}

}  // namespace tenon::cuda
