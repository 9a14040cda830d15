// Token sequences in chunks of like length, each cut to little more than its longest row.
//
// Rows of 5, 60, 7 and 50 tokens that are padded to 256 run as {60, 50} cut to 64, and as {7, 5}
// cut to 8. The lengths come from a short list, so that few programs serve all calls.
#pragma once

#include <span>

#include "inference/ladder.hpp"

namespace tenon::inference {

struct LengthOrder {
  // Rows are sorted within windows of this many, whose results wait to be put back in order.
  static constexpr int64_t kWindow = 1 << 14;

  int64_t full_length;
  int64_t most_tokens;  // in a chunk, unless one row has more
  // A processor pays for every token and compiles quickly. On a GPU, both are the other way round.
  bool is_host;

  // Each window's rows, the longest first.
  static std::vector<int32_t> sort(std::span<const int32_t> lengths);
  // Chunks that cover the rows in that order. None reaches into the next window.
  std::vector<Chunk> cover(std::span<const int32_t> lengths, std::span<const int32_t> order) const;
};

}  // namespace tenon::inference
