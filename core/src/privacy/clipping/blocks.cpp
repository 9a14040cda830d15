#include "privacy/clipping/blocks.hpp"

#include <numeric>

#include "compiler/ops/rules.hpp"
#include "compiler/passes/ordering.hpp"

namespace tenon::clipping {
namespace {

Values for_each_block(Value factor, bool in_blocks, const std::function<Value(Value)>& use) {
  const int64_t columns = factor.dim(-1);
  const int64_t width = block_width(factor, in_blocks);
  if (width == columns) return {use(factor)};
  Values results;
  for (int64_t first = 0; first < columns; first += width) {
    const Value block = slice(factor, -1, first, std::min(width, columns - first));
    results.push_back(use(results.empty() ? block : after(block, results.back())));
  }
  return results;
}

}  // namespace

int64_t block_width(Value factor, bool in_blocks) {
  constexpr int64_t kWidest = 4096;
  constexpr int64_t kMostBlocks = 8;
  constexpr int64_t kAlignment = 64;
  const int64_t columns = factor.dim(-1);
  if (!in_blocks || columns <= kWidest) return columns;
  const int64_t blocks = std::min(kMostBlocks, (columns + kWidest - 1) / kWidest);
  return (columns + blocks * kAlignment - 1) / (blocks * kAlignment) * kAlignment;
}

Value gram(Value rows, bool in_blocks) {
  const Values parts = for_each_block(
      rows, in_blocks, [](Value block) { return ops::wide_matmul(block, block, false, true); });
  return std::accumulate(parts.begin() + 1, parts.end(), parts[0]);
}

Value outer_products(Value left, Value right, bool in_blocks,
                     const std::function<Value(Value, Value)>& multiply) {
  const bool cuts_left = left.dim(-1) >= right.dim(-1);
  const Values parts = for_each_block(cuts_left ? left : right, in_blocks, [&](Value block) {
    return cuts_left ? multiply(block, right) : multiply(left, block);
  });
  return parts.size() == 1 ? parts[0] : concat(parts, cuts_left ? -2 : -1);
}

}  // namespace tenon::clipping
