#include "products/sparse.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "products/sparse.cpp"
#include <hwy/foreach_target.h>

#include <algorithm>

#include "loop/lanes-inl.hpp"
#include "products/multiply.hpp"
#include "thread_pool.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

constexpr Tag<float> kTag;
constexpr Tag<int32_t> kIndexTag;
constexpr int64_t kLanes = hn::MaxLanes(kTag);
constexpr int64_t kMostVectors = 4;
// Each element of b is loaded for a single multiplication, so its block must stay in the
// first-level cache.
constexpr int64_t kBlockFloats = 7 << 10;
constexpr int64_t kMostDepth = 256;
constexpr int64_t kRowsAhead = 8;

struct Scratch {
  Scratch(std::byte* memory, int64_t rows)
      : b(reinterpret_cast<float*>(memory)),
        a(b + kBlockFloats),
        steps(reinterpret_cast<int32_t*>(a + rows * kMostDepth)),
        ends(steps + rows * kMostDepth + kLanes) {}

  float* b;        // a block, packed
  float* a;        // a block, if it had to be transposed
  int32_t* steps;  // where each row of that is not zero, row after row
  int32_t* ends;   // of the rows in `steps`
};

size_t scratch_bytes(int64_t rows) {
  return (kBlockFloats + rows * (2 * kMostDepth + 1) + kLanes) * sizeof(float);
}

HWY_INLINE auto not_zero(const float* elements) {
  return hn::RebindMask(kIndexTag, hn::Not(hn::Eq(hn::LoadU(kTag, elements), hn::Zero(kTag))));
}

void list_steps(Matrix a, int64_t rows, int64_t depth, const Scratch scratch) {
  int32_t* end = scratch.steps;
  for (int64_t i = 0; i < rows; ++i) {
    const float* row = a.data + i * a.stride;
    auto steps = hn::Iota(kIndexTag, 0);
    // CompressStore is many times slower than this on some processors.
    const auto keep = [&](auto mask) HWY_ATTR {
      hn::StoreU(hn::Compress(steps, mask), kIndexTag, end);
      end += hn::CountTrue(kIndexTag, mask);
      steps = hn::Add(steps, hn::Set(kIndexTag, kLanes));
    };
    int64_t k = 0;
    for (; k + kLanes <= depth; k += kLanes) keep(not_zero(row + k));
    if (k < depth) keep(hn::And(not_zero(row + k), hn::FirstN(kIndexTag, depth - k)));
    scratch.ends[i] = static_cast<int32_t>(end - scratch.steps);
  }
}

// Multiplies a block of a, whose steps are listed, by one of b.
template <int64_t kVectors>
void multiply_block(const SparseProduct p, bool adds, const Scratch scratch) {
  constexpr int64_t kWidth = kVectors * kLanes;
  if (p.b.is_transposed) {
    transpose(p.columns, p.depth, p.b.data, p.b.stride, scratch.b, kWidth);
  } else {
    for (int64_t k = 0; k < p.depth; ++k) {
      for (int64_t j = 0; j < kWidth; j += kLanes) {
        hn::Store(hn::LoadU(kTag, p.b.data + k * p.b.stride + j), kTag, scratch.b + k * kWidth + j);
      }
    }
  }

  const int32_t* step = scratch.steps;
  for (int64_t i = 0; i < p.rows; ++i) {
    const float* row = p.a.data + i * p.a.stride;
    float* c = p.c + i * p.c_stride;
    if (!adds && i + kRowsAhead < p.rows) {
      for (int64_t j = 0; j < p.columns; j += kLineFloats) {
        prefetch_to_write(c + kRowsAhead * p.c_stride + j);
      }
      prefetch_to_write(c + kRowsAhead * p.c_stride + p.columns - 1);
    }
    // Two sets of sums, so that a step need not wait for the one before.
    Vector<float> even[kVectors];
    Vector<float> odd[kVectors];
    HWY_UNROLL(4)
    for (int64_t j = 0; j < kVectors; ++j) even[j] = odd[j] = hn::Zero(kTag);
    const auto take = [&](Vector<float>* sums, int64_t k) HWY_ATTR {
      const Vector<float> left = hn::Set(kTag, row[k]);
      const float* right = scratch.b + k * kWidth;
      HWY_UNROLL(4)
      for (int64_t j = 0; j < kVectors; ++j) {
        sums[j] = hn::MulAdd(left, hn::Load(kTag, right + j * kLanes), sums[j]);
      }
    };
    const int32_t* end = scratch.steps + scratch.ends[i];
    if ((end - step) % 2 != 0) take(odd, *step++);
    for (; step < end; step += 2) {
      take(even, step[0]);
      take(odd, step[1]);
    }
    HWY_UNROLL(4)
    for (int64_t j = 0; j < kVectors; ++j, c += kLanes) {
      const int64_t count = j + 1 < kVectors ? kLanes : p.columns - j * kLanes;
      const Vector<float> sum = hn::Add(even[j], odd[j]);
      store_first(adds ? hn::Add(load_first(c, count), sum) : sum, count, c);
    }
  }
}

void multiply_listed(const SparseProduct& p, std::byte* memory) {
  constexpr std::array kByVectors{multiply_block<1>, multiply_block<2>, multiply_block<3>,
                                  multiply_block<kMostVectors>};
  const Scratch scratch(memory, p.rows);
  const int64_t width = std::min(round_up(p.columns, kLanes), kMostVectors * kLanes);
  const int64_t most = std::min(kBlockFloats / width / kLanes * kLanes, kMostDepth);
  const int64_t depth = round_up(divide_up(p.depth, divide_up(p.depth, most)), kLanes);
  for (int64_t step = 0; step < p.depth; step += depth) {
    SparseProduct block = p;
    block.depth = std::min(depth, p.depth - step);
    block.a = p.a.from(0, step);
    if (p.a.is_transposed) {
      transpose(block.depth, p.rows, block.a.data, p.a.stride, scratch.a, depth);
      block.a = {scratch.a, depth, false};
    }
    list_steps(block.a, p.rows, block.depth, scratch);
    for (int64_t column = 0; column < p.columns; column += width) {
      block.columns = std::min(width, p.columns - column);
      block.b = p.b.from(step, column);
      block.c = p.c + column;
      kByVectors[(block.columns - 1) / kLanes](block, step > 0, scratch);
    }
  }
}

double density_of_runs(Matrix matrix, int64_t rows, int64_t columns) {
  constexpr int64_t kRuns = 32;
  constexpr int64_t kLength = 16;
  if (matrix.is_transposed) std::swap(rows, columns);
  if (columns < kLength) return 1;
  size_t found = 0;
  for (uint32_t run = 0; run < kRuns; ++run) {
    // Multiples of the golden ratio fall into step with no pattern in a row.
    const uint64_t fraction = static_cast<uint32_t>(run * 0x9E3779B9U);
    const float* first = matrix.data + run * rows / kRuns * matrix.stride +
                         (fraction * (columns - kLength + 1) >> 32);
    for (int64_t i = 0; i < kLength; i += kLanes) {
      found += hn::CountTrue(kIndexTag, not_zero(first + i));
    }
  }
  return static_cast<double>(found) / (kRuns * kLength);
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

HWY_EXPORT(scratch_bytes);
HWY_EXPORT(multiply_listed);
HWY_EXPORT(density_of_runs);

size_t sparse_scratch_bytes(int64_t rows) { return HWY_DYNAMIC_DISPATCH(scratch_bytes)(rows); }

void multiply_sparse(const SparseProduct& product, std::byte* scratch) {
  HWY_DYNAMIC_DISPATCH(multiply_listed)(product, scratch);
}

double sampled_density(Matrix matrix, int64_t rows, int64_t columns) {
  return HWY_DYNAMIC_DISPATCH(density_of_runs)(matrix, rows, columns);
}

}  // namespace tenon::cpu
#endif
