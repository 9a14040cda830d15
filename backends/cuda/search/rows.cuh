// Reading rows of any type in float64, four columns at a time.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "search/rows.hpp"

namespace tenon::cuda {

constexpr unsigned kWarp = ~0U;

template <class T>
struct alignas(sizeof(T) == 8 ? 16 : 4 * sizeof(T)) Four {
  T at[4];
};

__device__ inline double widened(__half value) { return __half2float(value); }
__device__ inline double widened(__nv_bfloat16 value) { return __bfloat162float(value); }
template <class T>
__device__ double widened(T value) {
  return static_cast<double>(value);
}

// From a multiple of four on. Past the row's end they are zeros.
template <class T>
__device__ Four<T> load_stored(const Rows& rows, int64_t row, int column) {
  const T* from = reinterpret_cast<const T*>(rows.values) + row * rows.columns + column;
  if (rows.is_aligned && column < rows.columns) return *reinterpret_cast<const Four<T>*>(from);
  Four<T> four{};
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    if (column + i < rows.columns) four.at[i] = from[i];
  }
  return four;
}

template <class T>
__device__ Four<double> widened(const Four<T>& four) {
  return {{widened(four.at[0]), widened(four.at[1]), widened(four.at[2]), widened(four.at[3])}};
}

__device__ inline Four<double> load_four(const Rows& rows, int64_t row, int column) {
  if (rows.element == TENON_ELEMENT_F32) return widened(load_stored<float>(rows, row, column));
  if (rows.element == TENON_ELEMENT_F64) return load_stored<double>(rows, row, column);
  if (rows.element == TENON_ELEMENT_F16) return widened(load_stored<__half>(rows, row, column));
  return widened(load_stored<__nv_bfloat16>(rows, row, column));
}

// The whole warp calls it.
__device__ inline void prefetch_row(const Rows& rows, int64_t row) {
  const int64_t bytes = int64_t{rows.columns} << max(rows.element - 1, 1);
  for (int64_t at = 128 * (threadIdx.x % 32); at < bytes; at += 128 * 32) {
    asm volatile("prefetch.global.L1 [%0];" ::"l"(rows.values + row * bytes + at));
  }
}

// What takes a row to unit length under cosine, and else 1.
__device__ inline double factor_of(const Rows& rows, int64_t row) {
  return rows.metric == TENON_METRIC_COSINE ? 1 / rows.lengths[row] : 1;
}

// The first kColumns, times the row's factor.
template <int kColumns>
__device__ void load_short_row(const Rows& rows, int64_t row, double (&values)[kColumns]) {
  const double factor = factor_of(rows, row);
#pragma unroll
  for (int first = 0; first < kColumns; first += 4) {
    const Four<double> four = load_four(rows, row, first);
#pragma unroll
    for (int i = 0; i < 4 && first + i < kColumns; ++i) values[first + i] = four.at[i] * factor;
  }
}

// Every kernel begins with this, since it may start while the one before it still runs.
__device__ inline void wait_for_earlier_kernels() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

__device__ inline int lane() { return static_cast<int>(threadIdx.x % 32); }
// Among all of the grid's.
__device__ inline int64_t thread_number() { return int64_t{blockIdx.x} * blockDim.x + threadIdx.x; }
__device__ inline int64_t thread_count() { return int64_t{gridDim.x} * blockDim.x; }

// Over groups of that many lanes. The whole warp calls it.
template <class T, class Combine>
__device__ T combined(T value, int lanes, Combine combine) {
  for (int distance = lanes / 2; distance > 0; distance /= 2) {
    value = combine(value, __shfl_xor_sync(kWarp, value, distance));
  }
  return value;
}
template <class T>
__device__ T summed(T value, int lanes = 32) {
  return combined(value, lanes, [](T a, T b) { return a + b; });
}

// Of a block of up to 32 warps. Every thread calls it, and gets the sum.
__device__ inline double summed_in_block(double value) {
  __shared__ double totals[32];
  value = summed(value);
  __syncthreads();
  if (lane() == 0) totals[threadIdx.x / 32] = value;
  __syncthreads();
  return summed(32 * lane() < blockDim.x ? totals[lane()] : 0);
}

// This lane's share of a key, from what the two loaders give for a column.
template <int kAtOnce, class LoadOwn, class LoadOther>
__device__ double partial_key(const Rows& base, int lanes, double own_factor, double factor,
                              LoadOwn load_own, LoadOther load_other) {
  double total = 0;
  for (int first = 4 * (lane() & (lanes - 1)); first < base.columns; first += 4 * kAtOnce * lanes) {
    decltype(load_own(0)) owns[kAtOnce];
    decltype(load_other(0)) others[kAtOnce];
#pragma unroll
    for (int j = 0; j < kAtOnce; ++j) {
      owns[j] = load_own(first + 4 * j * lanes);
      others[j] = load_other(first + 4 * j * lanes);
    }
#pragma unroll
    for (int i = 0; i < 4 * kAtOnce; ++i) {
      if (i % 4 == 0 && first + i * lanes >= base.columns) break;
      const double own = widened(owns[i / 4].at[i % 4]) * own_factor;
      const double other = widened(others[i / 4].at[i % 4]);
      const double gap = own - other * factor;
      total += base.metric == TENON_METRIC_INNER_PRODUCT ? -own * other : gap * gap;
    }
  }
  return total;
}

// The key of score_bounds.hpp. Each group of `lanes` takes a pair, or none if `row` is negative.
__device__ inline double key_of(const Rows& queries, int64_t query, const Rows& base, int64_t row,
                                int lanes) {
  double total = 0;
  if (row >= 0) {
    const double own_factor = factor_of(queries, query);
    const double factor = factor_of(base, row);
    // Where the types are known ahead, several loads can be on their way at once.
    const auto floats = [&](int column) { return load_stored<float>(queries, query, column); };
    const bool are_floats = queries.element == TENON_ELEMENT_F32;
    if (are_floats && base.element == TENON_ELEMENT_F64) {
      total = partial_key<2>(base, lanes, own_factor, factor, floats,
                             [&](int column) { return load_stored<double>(base, row, column); });
    } else if (are_floats && base.element == TENON_ELEMENT_F32) {
      total = partial_key<2>(base, lanes, own_factor, factor, floats,
                             [&](int column) { return load_stored<float>(base, row, column); });
    } else {
      total = partial_key<1>(
          base, lanes, own_factor, factor,
          [&](int column) { return load_four(queries, query, column); },
          [&](int column) { return load_four(base, row, column); });
    }
  }
  return summed(total, lanes);
}

}  // namespace tenon::cuda
