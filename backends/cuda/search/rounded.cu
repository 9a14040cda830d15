#include <numeric>

#include "search/nearest.cuh"
#include "search/rounded.hpp"

namespace tenon::cuda {
namespace {

// The lane that has the median of the warp's values.
__device__ int median_lane(double value) {
  int rank = 0;
  for (int i = 0; i < 32; ++i) {
    const double other = __shfl_sync(kWarp, value, i);
    rank += static_cast<int>(other < value || (other == value && i < lane()));
  }
  return __ffs(static_cast<int>(__ballot_sync(kWarp, rank == 16))) - 1;
}

// A warp measures one row of the sample against a row of median length.
__global__ void measure_sample(Rows rows, int count, double* squares) {
  wait_for_earlier_kernels();
  const int64_t i = thread_number() / 32;
  if (i >= count) return;
  const int64_t row = i * rows.count / count;
  const int64_t pivot = median_lane(rows.lengths[lane() * rows.count / 32]) * rows.count / 32;
  const bool has_centre = rows.metric != TENON_METRIC_INNER_PRODUCT;
  const double key = key_of(rows, pivot, rows, has_centre ? row : -1, 32);
  if (lane() == 0) squares[i] = has_centre ? key : rows.lengths[row] * rows.lengths[row];
}

// A block takes four columns, and averages the rows that are not far beyond the median distance.
__global__ void average_sample(Rows rows, int count, const double* squares, double* centring) {
  wait_for_earlier_kernels();
  const double own = squares[lane() * count / 32];
  const double usual = __shfl_sync(kWarp, own, median_lane(own));
  const double most = combined(own, 32, [](double a, double b) { return fmax(a, b); });
  if (thread_number() == 0) centring[0] = bounds::unit_of(usual > 0 ? usual : most);
  const int first = static_cast<int>(4 * blockIdx.x);
  const int64_t row = threadIdx.x * rows.count / count;
  const bool counts = threadIdx.x < count && squares[threadIdx.x] <= bounds::kCentringReach * usual;
  const Four<double> four = counts ? load_four(rows, row, first) : Four<double>{};
  const double share = counts ? factor_of(rows, row) : 0;
  const double total = summed_in_block(counts ? 1 : 0);
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    const double mean = summed_in_block(four.at[i] * share) / total;
    if (threadIdx.x == 0)
      centring[2 + first + i] = rows.metric == TENON_METRIC_INNER_PRODUCT ? 0 : mean;
  }
}

// The row, or -1; and its number within its set.
__device__ longlong2 row_at(const Rounded::Order& order, int64_t position) {
  if (order.set_size == 0) {
    const int64_t row = position < order.queries.count ? query_at(order.queries, position) : -1;
    return {row, row};
  }
  if (order.set_size > TENON_MAX_SET_ROWS) {
    const int64_t row = position < order.set_size ? position * order.leap % order.set_size : -1;
    return {row, row};
  }
  const int64_t slot = position % kBaseTile / 8 * 2 + position % 2;
  const int each = sets_in_lane(order.set_size);
  const int64_t set = (position / kBaseTile * each + slot / order.set_size) * 4 + position % 8 / 2;
  const int64_t row = set * order.set_size + slot % order.set_size;
  if (slot / order.set_size >= each || row >= order.queries.count) return {-1, -1};
  return {row, slot % order.set_size};
}

// Sixteen lanes take a position, so that they write a whole line of a slab.
__global__ void __launch_bounds__(256) round_rows(Rows rows, Rounded::Order order, int block,
                                                  const double* centring, Rounded::View to) {
  wait_for_earlier_kernels();
  constexpr int kLanes = kSlabColumns / 4;
  const int64_t position = thread_number() / kLanes;
  const auto [row, number] = row_at(order, position);
  const int own = lane() % kLanes;
  const double factor = row >= 0 ? factor_of(rows, row) : 0;
  const auto centred = [&, row = row](int slab) {
    const int column = slab * kSlabColumns + 4 * own;
    if (row < 0 || column >= rows.columns) return Four<double>{};
    Four<double> four = load_four(rows, row, column);
    const auto centre = *reinterpret_cast<const Four<double>*>(centring + 2 + column);
#pragma unroll
    for (int i = 0; i < 4; ++i) four.at[i] = four.at[i] * factor - centre.at[i];
    return four;
  };
  double squares = 0;
#pragma unroll 4
  for (int slab = 0; slab < to.slabs; ++slab) {
    for (const double value : centred(slab).at) squares += value * value;
  }
  const double raw_length = ::sqrt(summed(squares, kLanes));
  const double length = raw_length / centring[0];
  const double scale = bounds::has_direction(length) ? kDirectionLength / raw_length : 0;

  float lost = 0;
  char* line = to.directions + (position / block * to.slabs * block + position % block) * 128 +
               (own / 2 ^ position % 8) * 16 + own % 2 * 8;
#pragma unroll 4
  for (int slab = 0; slab < to.slabs; ++slab) {
    const Four<double> four = centred(slab);
    Four<__half> halves;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const auto value = static_cast<float>(four.at[i] * scale);
      halves.at[i] = __float2half_rn(value);
      const float gap = value - __half2float(halves.at[i]);
      lost += gap * gap;
    }
    *reinterpret_cast<Four<__half>*>(line + int64_t{slab} * block * 128) = halves;
  }
  const float summing = 1 + 0x1p-24F * static_cast<float>(rows.columns);
  const float residual = sqrtf(summed(lost, kLanes) * summing) / kDirectionLength;
  if (own != 0) return;
  to.terms[position] = row >= 0
                           ? bounds::terms_of(length, rows.metric == TENON_METRIC_INNER_PRODUCT)
                           : bounds::Terms{0, bounds::kNever};
  to.residuals[position] = residual;
  to.rows[position] = static_cast<int32_t>(number);
  if (order.set_size > 0 && residual > *to.largest_residual) {
    atomicMax(reinterpret_cast<int*>(to.largest_residual), __float_as_int(residual));
  }
}

}  // namespace

Centring find_centring(Queue& queue, const Rows& rows) {
  const auto count = static_cast<int>(std::min<int64_t>(rows.count, bounds::kCentringRows));
  const auto squares = queue.array<double>(count);
  const int64_t blocks = divide_up(rows.columns, 4);
  // The centre starts at the third number, which is aligned for loads of four.
  Centring centring = queue.array<double>(2 + 4 * blocks);
  queue.launch(measure_sample, divide_up(count, 4), 128, 0, rows, count, squares.get());
  queue.launch(average_sample, blocks, divide_up(count, 32) * 32, 0, rows, count, squares.get(),
               centring.get());
  return centring;
}

Rounded::Rounded(Queue& queue, const Rows& rows, const Order& order, int64_t positions, int block,
                 Centring centring)
    : centring_(std::move(centring)), largest_residual_(queue.counter()) {
  positions = divide_up(positions, block) * block;
  const auto slabs = static_cast<int>(divide_up(rows.columns, kSlabColumns));
  memory_ = queue.array<char>(positions * row_bytes(rows.columns));
  auto* terms = reinterpret_cast<bounds::Terms*>(memory_.get() + positions * slabs * 128);
  auto* residuals = reinterpret_cast<float*>(terms + positions);
  view_ = {memory_.get(),
           terms,
           residuals,
           reinterpret_cast<int32_t*>(residuals + positions),
           reinterpret_cast<float*>(largest_residual_.get()),
           positions,
           slabs};
  queue.launch(round_rows, positions / 16, 256, 0, rows, order, block, centring_.get(), view_);
}

Rounded Rounded::of_queries(Queue& queue, const Rows& rows, const Queries& queries,
                            Centring centring) {
  return {queue, rows, {queries}, queries.count, kQueryBlock, std::move(centring)};
}

Rounded Rounded::of_base(Queue& queue, const Rows& rows, int64_t sets, Centring centring) {
  const int64_t size = rows.count / sets;
  auto leap = static_cast<int64_t>(0.6180339887 * static_cast<double>(size));
  while (std::gcd(leap, size) != 1) ++leap;
  const int64_t positions =
      size > TENON_MAX_SET_ROWS ? size : divide_up(sets, 4 * sets_in_lane(size)) * kBaseTile;
  return {queue, rows, {{rows.count}, size, leap}, positions, kBaseTile, std::move(centring)};
}

Rounded::View Rounded::part(int64_t first, int64_t count) const {
  View part = view_;
  part.directions += first * view_.slabs * 128;
  part.terms += first;
  part.residuals += first;
  part.rows += first;
  part.positions = divide_up(count, kQueryBlock) * kQueryBlock;
  return part;
}

}  // namespace tenon::cuda
