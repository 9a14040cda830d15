#include "privacy/clipping/blocks.hpp"

#include <numeric>

#include "compiler/ops/rules.hpp"
#include "compiler/passes/alignment.hpp"
#include "compiler/passes/ordering.hpp"

namespace tenon::clipping {
namespace {

Values for_each_block(Value factor, const Multiplying& how,
                      const std::function<Value(Value)>& use) {
  const int64_t columns = factor.dim(-1);
  const int64_t width = how.block_width(factor);
  if (width == columns) return {use(factor)};
  Values results;
  for (int64_t first = 0; first < columns; first += width) {
    const Value block = slice(factor, -1, first, std::min(width, columns - first));
    results.push_back(use(results.empty() ? block : after(block, results.back())));
  }
  return results;
}

// The compiler would pad only one operand, and give the other an F32 copy that may be unrounded.
Value block_gram(Value block, const Multiplying& how) {
  const Value plain = how.multiply(block, block, false, true);
  const int64_t count = block.dim(1);
  const int64_t over = count % how.alignment;
  if (over == 0 || !aligned_product(*plain.get()->node, how.alignment)) return plain;
  const Value padded = pad(block, 1, 0, how.alignment - over);
  return slice(slice(how.multiply(padded, padded, false, true), 1, 0, count), 2, 0, count);
}

}  // namespace

Value Multiplying::operand(Value factor) const {
  return rounds ? cast(cast(factor, TENON_BF16), TENON_F32) : factor;
}

Value Multiplying::multiply(Value a, Value b, bool transpose_a, bool transpose_b) const {
  return ops::wide_matmul(operand(a), operand(b), transpose_a, transpose_b);
}

int64_t Multiplying::block_width(Value factor) const {
  constexpr int64_t kWidest = 4096;
  constexpr int64_t kMostBlocks = 8;
  constexpr int64_t kAlignment = 64;
  const int64_t columns = factor.dim(-1);
  if (!in_blocks || columns <= kWidest) return columns;
  const int64_t blocks = std::min(kMostBlocks, (columns + kWidest - 1) / kWidest);
  return (columns + blocks * kAlignment - 1) / (blocks * kAlignment) * kAlignment;
}

Value gram(Value rows, const Multiplying& how) {
  const Values parts =
      for_each_block(rows, how, [&](Value block) { return block_gram(block, how); });
  return std::accumulate(parts.begin() + 1, parts.end(), parts[0]);
}

Value outer_products(Value left, Value right, const Multiplying& how,
                     const std::function<Value(Value, Value)>& multiply) {
  const bool cuts_left = left.dim(-1) >= right.dim(-1);
  const Values parts = for_each_block(cuts_left ? left : right, how, [&](Value block) {
    return cuts_left ? multiply(block, right) : multiply(left, block);
  });
  return parts.size() == 1 ? parts[0] : concat(parts, cuts_left ? -2 : -1);
}

}  // namespace tenon::clipping
