// A lane has all of a small set's scores, so it marks the rows that may be the nearest in one word.
// Where there is only one, that is the answer. Otherwise the word, with its sign set, stands in the
// answer's place until those rows are measured.
#include "search/bounder.cuh"
#include "search/nearest.cuh"
#include "search/ranking.hpp"

namespace tenon::cuda {
namespace {

struct SetReader {
  const Products& job;
  const Search& search;
  int position;
  Bounder bounder{job, position};
  int32_t queries[2] = {job.queries.rows[position], job.queries.rows[position + 8]};

  __device__ void read(int tile, const Fragment& sums) {
    const bounds::Terms* terms = lane_terms(job, tile);
    const int size = search.set_size;
    const auto sets = static_cast<int>(search.job.sets);
    const int first_set = 4 * tile * sets_in_lane(size);
    const int slots = size * min(sets_in_lane(size), (sets - first_set + 3) / 4);
    int set = first_set + lane() % 4;
    unsigned bit = 1;
    unsigned marks[2] = {};
    float least[2] = {INFINITY, INFINITY};
    float bars[2] = {INFINITY, INFINITY};
    float2 loaded[4];
#pragma unroll
    for (int slot = 0; slot < 32; ++slot) {
      if (slot >= slots) break;
#pragma unroll
      for (int i = 0; i < 4 && slot % 4 == 0; ++i) {
        loaded[i] = __ldg(reinterpret_cast<const float2*>(terms + (slot + i) / 2 * 8 + i % 2));
      }
      const bounds::Terms row{loaded[slot % 4].x, loaded[slot % 4].y};
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        const float lower = bounds::lower(sums[index_of(half, slot)], bounder.scale(half),
                                          bounder.error(half), row);
        const float upper = bounds::upper(lower, bounder.error(half), row);
        if (upper < least[half]) marks[half] = 0;
        if (lower <= bars[half]) marks[half] |= bit;
        least[half] = fminf(least[half], lower);
        bars[half] = fminf(bars[half], upper);
      }
      bit *= 2;
      if (bit >> size == 0) continue;
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        if (set < sets) write(set, half, marks[half]);
        least[half] = bars[half] = INFINITY;
      }
      bit = 1;
      set += 4;
    }
    __syncwarp();
  }

  __device__ void write(int set, int half, unsigned marks) const {
    const int32_t query = queries[half];
    if (query < 0) return;
    if (bounder.is_far(half)) marks = (1U << search.set_size) - 1;
    const auto word = static_cast<int32_t>(marks | 1U << 31);
    write_index(search.job, set * search.queries.count + query,
                __popc(marks) == 1 ? __ffs(word) - 1 : word);
  }

  __device__ void finish() {}
};

template <bool kWarpgroups>
__global__ void __launch_bounds__(kProductThreads, 1)
    mark_contenders(const __grid_constant__ Products job, const __grid_constant__ Search search) {
  wait_for_earlier_kernels();
  run_products<kWarpgroups>(
      job, [&](int position, int /*split*/) { return SetReader{job, search, position}; });
}

// The nearest of a set's marked rows. The halves of the warp measure two at once.
__device__ int nearest_marked(const Search& search, int64_t query, int64_t set, int marks) {
  double least = INFINITY;
  int nearest = 0;
  while (marks != 0) {
    int rows[2];
    for (int& row : rows) {
      row = __ffs(marks) - 1;
      marks &= marks - 1;
    }
    const int row = lane() < 16 ? rows[0] : rows[1];
    const double key =
        key_of(search.queries, query, search.base, row < 0 ? -1 : set * search.set_size + row, 16);
    for (int half = 0; half < 2; ++half) {
      const double theirs = __shfl_sync(kWarp, key, 16 * half);
      if (rows[half] < 0 || theirs >= least) continue;
      least = theirs;
      nearest = rows[half];
    }
  }
  return nearest;
}

constexpr int kSettleThreads = 256;
constexpr int kSettleBlocks = 4;  // on a multiprocessor
constexpr int kMostAnswers = 2048;

// A block lists the doubts among `each` answers of one set, and its warps share them evenly. The
// sets of a query have neighbouring blocks, so they share the cache.
__global__ void __launch_bounds__(kSettleThreads, kSettleBlocks)
    settle_marks(Search search, Queries queries, int each) {
  __shared__ int32_t marks[kMostAnswers];
  __shared__ uint16_t places[kMostAnswers];
  __shared__ int count;
  if (threadIdx.x == 0) count = 0;
  __syncthreads();
  wait_for_earlier_kernels();
  const int64_t set = blockIdx.x % search.job.sets;
  const int64_t skipped = blockIdx.x / search.job.sets * each;
  const int64_t first = queries.first + skipped;
  const int64_t start = set * search.queries.count + first;
  const int64_t answers = min(int64_t{each}, queries.count - skipped);
  constexpr int kWords = kMostAnswers / kSettleThreads;
  int32_t words[kWords];
#pragma unroll
  for (int i = 0; i < kWords; ++i) {
    const unsigned place = i * kSettleThreads + threadIdx.x;
    words[i] = static_cast<int32_t>(place < answers ? read_index(search.job, start + place) : 0);
  }
#pragma unroll
  for (int i = 0; i < kWords; ++i) {
    if (words[i] >= 0) continue;
    const int doubt = atomicAdd(&count, 1);
    marks[doubt] = words[i] & INT32_MAX;
    places[doubt] = i * kSettleThreads + threadIdx.x;
  }
  __syncthreads();
  constexpr int kWarps = kSettleThreads / 32;
  for (auto doubt = static_cast<int>(threadIdx.x / 32); doubt < count; doubt += kWarps) {
    if (doubt < kWarps) prefetch_row(search.queries, first + places[doubt]);
    if (doubt + kWarps < count) prefetch_row(search.queries, first + places[doubt + kWarps]);
    const int nearest = nearest_marked(search, first + places[doubt], set, marks[doubt]);
    if (lane() == 0) write_index(search.job, start + places[doubt], nearest);
  }
}

}  // namespace

void find_in_small_sets(const Queue& queue, const Search& search, const Queries& some,
                        const Rounded::View& queries, const Rounded::View& base) {
  launch_products(
      queue, queue.target().architecture == 90 ? mark_contenders<true> : mark_contenders<false>,
      {queries, base, 0, static_cast<int>(base.positions / kBaseTile), 1}, search);
  const int64_t sets = search.job.sets;
  const int64_t blocks =
      std::max<int64_t>(1, kSettleBlocks * queue.target().multiprocessors / sets);
  const int64_t each = std::clamp<int64_t>(divide_up(some.count, blocks), 32, kMostAnswers);
  queue.launch(settle_marks, divide_up(some.count, each) * sets, kSettleThreads, 0, search, some,
               each);
}

}  // namespace tenon::cuda
