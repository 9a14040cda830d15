#include "inference/length_order.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

namespace tenon::inference {
namespace {

// So many tokens of padding cost a processor less than reading the weights once more.
constexpr int64_t kFreeTokens = 32;

// A processor has four lengths between two powers of two.
int64_t rounded_length(int64_t length, bool is_host) {
  const auto above = static_cast<int64_t>(std::bit_ceil<uint64_t>(length));
  const int64_t step = is_host ? std::max<int64_t>(above / 8, 4) : std::max<int64_t>(above, 32);
  return (std::max<int64_t>(length, 1) + step - 1) / step * step;
}

}  // namespace

std::vector<int32_t> LengthOrder::sort(std::span<const int32_t> lengths) {
  std::vector<int32_t> order(lengths.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {},
                           [&](int32_t row) { return std::pair(row / kWindow, -lengths[row]); });
  return order;
}

std::vector<Chunk> LengthOrder::cover(std::span<const int32_t> lengths,
                                      std::span<const int32_t> order) const {
  std::vector<Chunk> chunks;
  for (int64_t first = 0; first < std::ssize(order); first += chunks.back().count) {
    const int64_t left = std::min(std::ssize(order) - first, kWindow - first % kWindow);
    const int64_t length = std::min(rounded_length(lengths[order[first]], is_host), full_length);
    const int64_t top = std::clamp<int64_t>(most_tokens / length, 1, kWindow);
    const int64_t alike =
        std::ranges::count_if(order.subspan(first, std::min(left, top)), [&](int32_t row) {
          return !is_host || 4 * rounded_length(lengths[row], is_host) >= 3 * length;
        });
    const int64_t rows = Ladder{top, is_host ? kFreeTokens / length : top}.cover(alike).front();
    chunks.push_back({first, std::min(rows, left), rows, length});
  }
  return chunks;
}

}  // namespace tenon::inference
