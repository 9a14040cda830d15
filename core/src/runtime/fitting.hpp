// The one search for a size that fits in memory.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <optional>

namespace tenon {

// Tries `wanted`, and then halves it down to `least`. `attempt` gives the bytes that a size lacks,
// or 0 if it fits; where it cannot tell how many, it gives 1. Nothing is found if `least` fails.
//
// An attempt compiles, so two misses draw a line that passes over hopeless sizes. If 1024 rows lack
// 990 MB and 512 lack 480, then 256 and 128 would lack 225 and 98, and the next attempt is at 64.
inline std::optional<int64_t> largest_that_fits(
    int64_t wanted, int64_t least, const std::function<int64_t(int64_t size)>& attempt) {
  const auto half = [&](int64_t size) { return std::max(least, (size + 1) / 2); };
  int64_t earlier_size = 0;
  double earlier_lack = 0;
  for (int64_t size = wanted;;) {
    const auto lack = static_cast<double>(attempt(size));
    if (lack <= 0) return size;
    if (size <= least) return std::nullopt;
    const double slope =
        earlier_size > 0 ? (earlier_lack - lack) / static_cast<double>(earlier_size - size) : 0;
    earlier_size = size;
    earlier_lack = lack;
    // The line is rough, so it rules out only what would still lack a tenth as much.
    do {
      size = half(size);
    } while (size > least && slope > 0 &&
             lack - slope * static_cast<double>(earlier_size - size) > lack / 10);
  }
}

}  // namespace tenon
