#include "inference/ladder.hpp"

#include <algorithm>
#include <bit>

namespace tenon::inference {

std::vector<int64_t> Ladder::cover(int64_t rows) const {
  // A long call may pad more, where that is a small share of it.
  const int64_t most_padding = std::max(free_rows, rows / 64);
  std::vector<int64_t> chunks(rows / top, top);
  for (int64_t left = rows % top; left > 0; left -= chunks.back()) {
    const int64_t above = std::min<int64_t>(std::bit_ceil<uint64_t>(left), top);
    const auto below = static_cast<int64_t>(std::bit_floor<uint64_t>(left));
    chunks.push_back(above - left <= most_padding ? above : below);
  }
  return chunks;
}

}  // namespace tenon::inference
