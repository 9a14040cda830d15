// A random permutation from pointwise integer ops: no sort, and the same on every backend.
#pragma once

#include <cmath>

#include "tenon/ops.hpp"

namespace tenon::training {

// The numbers 0 to count - 1 in an order that the I64 scalar `key` picks, as I32 [count].
//
// The numbers lie row by row on a grid that is about square and whose last row may be short. Each
// round rotates every row and then every column by a random amount of its own. A rotation is a
// bijection, and each number can follow its own path without looking at the others.
inline Value shuffled(Value key, int64_t count) {
  constexpr int64_t kRounds = 8;
  const Graph graph = key.graph();
  const auto width = static_cast<int64_t>(std::ceil(std::sqrt(static_cast<double>(count))));
  const int64_t height = (count + width - 1) / width;
  const int64_t last_width = count - (height - 1) * width;
  const auto row_length = [&](Value row) {
    return last_width + less(row, height - 1) * (width - last_width);
  };
  const auto column_length = [&](Value column) { return less(column, last_width) + (height - 1); };

  // Tables of every round's rotations keep hashes and divisions out of the work for each number.
  const auto rotations = [&](int64_t stream, int64_t lines, const auto& length_of) {
    const Value length = length_of(iota(graph, TENON_I64, {kRounds, lines}, 1));
    const Value bits = random_bits(hash(key, stream), {kRounds, lines});
    return reshape(cast((bits % length + length) % length, TENON_I32), {kRounds * lines});
  };
  const Value row_rotations = rotations(0, height, row_length);
  const Value column_rotations = rotations(1, width, column_length);
  const auto wrap = [](Value place, Value length) {
    return select(less(place, length), place, place - length);
  };

  const Value number = iota(graph, TENON_I32, {count});
  Value row = number / width;
  Value column = number - row * width;
  for (int64_t round = 0; round < kRounds; ++round) {
    column = wrap(column + gather(row_rotations, row + round * height), row_length(row));
    row = wrap(row + gather(column_rotations, column + round * width), column_length(column));
  }
  return row * width + column;
}

}  // namespace tenon::training
