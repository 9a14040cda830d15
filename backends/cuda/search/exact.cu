#include "search/nearest.cuh"

namespace tenon::cuda {
namespace {

constexpr int kMatrixTile = 64;

__global__ void scan_sets(Search search, Queries queries, const int32_t* count, int lanes) {
  wait_for_earlier_kernels();
  const int64_t items = (count != nullptr ? *count : queries.count) * search.job.sets;
  for (int64_t item = thread_number() / 32; item < items; item += thread_count() / 32) {
    const int64_t query = query_at(queries, item / search.job.sets);
    const int64_t set = item % search.job.sets;
    Nearest nearest(search, query);
    nearest.offer_rows(search, query, set * search.set_size, search.set_size, lanes,
                       [](int i) { return i; });
    nearest.write(search, set, query);
  }
}

template <int kColumns>
__global__ void __launch_bounds__(256) find_nearest(Search search) {
  wait_for_earlier_kernels();
  constexpr int kChunk = 256;
  __shared__ double staged[kChunk][kColumns];
  const int64_t query = min(thread_number(), search.queries.count - 1);
  double own[kColumns];
  load_short_row(search.queries, query, own);
  const int64_t set = blockIdx.y;
  double least = INFINITY;
  int32_t nearest = 0;
  for (int first = 0; first < search.set_size; first += kChunk) {
    const int count = min(kChunk, search.set_size - first);
    __syncthreads();
    if (threadIdx.x < count) {
      load_short_row(search.base, set * search.set_size + first + threadIdx.x, staged[threadIdx.x]);
    }
    __syncthreads();
#pragma unroll 4
    for (int i = 0; i < count; ++i) {
      double key = 0;
#pragma unroll
      for (int k = 0; k < kColumns; ++k) key += (own[k] - staged[i][k]) * (own[k] - staged[i][k]);
      if (key < least) {
        least = key;
        nearest = first + i;
      }
    }
  }
  if (thread_number() == query)
    write_index(search.job, set * search.queries.count + query, nearest);
}

// A thread has 4 x 4 of a tile. Without an `element` it writes the keys themselves, as F64.
template <bool kProducts>
__global__ void __launch_bounds__(256)
    fill_matrix(Rows rows, Queries queries, Rows base, void* to, tenon_element element) {
  wait_for_earlier_kernels();
  constexpr int kDepth = 16;
  __shared__ double down[kDepth][kMatrixTile + 1];
  __shared__ double across[kDepth][kMatrixTile + 1];
  const int64_t tiles = (queries.count + kMatrixTile - 1) / kMatrixTile;
  const int64_t top = blockIdx.x % tiles * kMatrixTile;
  const int64_t left = blockIdx.x / tiles * kMatrixTile;
  const unsigned line = threadIdx.x / 4;
  const int64_t query = query_at(queries, min(top + line, queries.count - 1));
  const int64_t row = min(left + line, base.count - 1);
  const double own_factor = factor_of(rows, query);
  const double factor = factor_of(base, row);
  const unsigned y = threadIdx.x / 16;
  const unsigned x = threadIdx.x % 16;
  double keys[4][4] = {};
  for (int first = 0; first < base.columns; first += kDepth) {
    const int column = static_cast<int>(threadIdx.x % 4) * 4;
    const Four<double> own = load_four(rows, query, first + column);
    const Four<double> other = load_four(base, row, first + column);
    __syncthreads();
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      down[column + i][line] = own.at[i] * own_factor;
      across[column + i][line] = other.at[i] * factor;
    }
    __syncthreads();
#pragma unroll 4
    for (int k = 0; k < min(kDepth, base.columns - first); ++k) {
#pragma unroll
      for (int i = 0; i < 16; ++i) {
        const double a = down[k][y + i / 4 * 16];
        const double b = across[k][x + i % 4 * 16];
        keys[i / 4][i % 4] += kProducts ? -a * b : (a - b) * (a - b);
      }
    }
  }
#pragma unroll
  for (int i = 0; i < 16; ++i) {
    const int64_t at_down = top + y + i / 4 * 16;
    const int64_t at_across = left + x + i % 4 * 16;
    if (at_down >= queries.count || at_across >= base.count) continue;
    write_distance(to, element, at_down * base.count + at_across, keys[i / 4][i % 4],
                   element != 0 ? base.metric : 0);
  }
}

// A block takes a query. Each warp lists the least of its share, and the first merges the lists.
__global__ void pick_least(Search search, Queries queries, const double* keys) {
  wait_for_earlier_kernels();
  constexpr int kAtOnce = 8;
  const int64_t rows = search.base.count;
  const int64_t query = query_at(queries, blockIdx.x);
  keys += blockIdx.x * rows;
  Nearest nearest(search, query);
  for (int64_t first = threadIdx.x / 32 * 32 * kAtOnce + lane(); first - lane() < rows;
       first += int64_t{blockDim.x} * kAtOnce) {
    double loaded[kAtOnce];
#pragma unroll
    for (int j = 0; j < kAtOnce; ++j) loaded[j] = keys[min(first + 32 * j, rows - 1)];
#pragma unroll
    for (int j = 0; j < kAtOnce; ++j) {
      const int64_t row = first + 32 * j;
      nearest.offer(loaded[j], row < rows ? static_cast<int32_t>(row) : -1);
    }
  }
  __syncthreads();
  if (threadIdx.x >= 32) return;
  nearest.merge_other_warps();
  nearest.write(search, 0, query);
}

void launch_matrix(const Queue& queue, const Rows& rows, const Queries& queries, const Rows& base,
                   void* to, tenon_element element) {
  queue.launch(base.metric == TENON_METRIC_INNER_PRODUCT ? fill_matrix<true> : fill_matrix<false>,
               divide_up(queries.count, kMatrixTile) * divide_up(base.count, kMatrixTile), 256, 0,
               rows, queries, base, to, element);
}

}  // namespace

void scan(const Queue& queue, const Search& search, const Queries& queries, const int32_t* count) {
  const ListLaunch lists(search.job.count);
  queue.launch(scan_sets, queue.blocks_for(queries.count * search.job.sets, lists.warps),
               32 * lists.warps, lists.shared_bytes, search, queries, count,
               lanes_for(search.base, 8));
}

void find_in_few_columns(const Queue& queue, const Search& search) {
  const int columns = search.base.columns;
  const auto kernel = columns <= 2   ? find_nearest<2>
                      : columns == 3 ? find_nearest<3>
                      : columns == 4 ? find_nearest<4>
                                     : find_nearest<8>;
  queue.launch(kernel, dim3(divide_up(search.queries.count, 256), search.job.sets), 256, 0, search);
}

void search_by_matrix(Queue& queue, const Search& search, const Queries& queries, uint64_t bytes) {
  const int64_t most =
      std::min(queries.count, static_cast<int64_t>(bytes / sizeof(double)) / search.base.count);
  const auto keys = queue.array<double>(most * search.base.count);
  // Short lists fill soon, so sharing a query among warps adds few insertions.
  const int64_t warps = search.base.count / (256 * search.job.count);
  const ListLaunch lists(search.job.count, std::clamp<int64_t>(warps, 1, 8));
  for (int64_t done = 0; done < queries.count; done += most) {
    const Queries some{std::min(most, queries.count - done), queries.first + done, queries.listed};
    launch_matrix(queue, search.queries, some, search.base, keys.get(), 0);
    queue.launch(pick_least, some.count, 32 * lists.warps, lists.shared_bytes, search, some,
                 keys.get());
  }
}

void measure_all(const Queue& queue, const Rows& queries, const Rows& base, void* to,
                 tenon_element element) {
  launch_matrix(queue, queries, {queries.count}, base, to, element);
}

}  // namespace tenon::cuda
