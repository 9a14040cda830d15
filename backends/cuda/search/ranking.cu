#include "search/nearest.cuh"
#include "search/products.cuh"
#include "search/ranking.hpp"

namespace tenon::cuda {
namespace {

// A tensor core cuts each term of a sum to 24 bits of the largest.
__device__ float error_of(const Rounded::View& queries, const Rounded::View& base,
                          int64_t position) {
  const float summing = 1.25F * 0x1p-23F * kSlabColumns * static_cast<float>(base.slabs);
  return bounds::error_of(queries.terms[position].length, queries.residuals[position],
                          *base.largest_residual + summing);
}

// Turns a lane's products into lower bounds.
class Bounder {
 public:
  __device__ Bounder(const Products& job, int position) {
    for (int half = 0; half < 2; ++half) {
      scales_[half] =
          job.queries.terms[position + 8 * half].length / (kDirectionLength * kDirectionLength);
      errors_[half] = error_of(job.queries, job.base, position + 8 * half);
    }
  }

  // Of the tile's eight columns from 8 * group on. `terms` are those of the lane's first column.
  __device__ void bound(const bounds::Terms* terms, int group, Fragment& sums) const {
    const float4 both = __ldg(reinterpret_cast<const float4*>(terms + 8 * group));
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      float& sum = sums[4 * group + i];
      sum =
          bounds::lower(sum, scales_[i / 2], errors_[i / 2],
                        i % 2 == 0 ? bounds::Terms{both.x, both.y} : bounds::Terms{both.z, both.w});
    }
  }

 private:
  float scales_[2];
  float errors_[2];
};

__device__ const bounds::Terms* lane_terms(const Products& job, int tile) {
  return job.base.terms + int64_t{tile} * kBaseTile + column_of(0);
}

// In its last five bits. Written out, since the compiler would take two instructions.
__device__ float with_slot(float bound, int slot) {
  asm("lop3.b32 %0, %0, 0xFFFFFFE0, %1, 0xEA;" : "+f"(bound) : "r"(slot));
  return bound;
}

struct alignas(16) LeastTwo {
  float first;
  float second;
  int32_t position;  // of the first

  __device__ void add(const LeastTwo& other) {
    second = fminf(fminf(second, other.second), fmaxf(first, other.first));
    if (other.first < first) position = other.position;
    first = fminf(first, other.first);
  }
};

// Keeps the least two bounds of a split or, with kSets, of each set of `set_groups` x 8 columns. A
// bound carries its slot in its last five bits.
template <bool kSets>
struct LeastTwoReader {
  const Products& job;
  LeastTwo* records;  // [splits or sets, positions]
  int set_groups;
  int sets;
  int position;
  int record;
  Bounder bounder{job, position};
  int groups_left = set_groups;
  float firsts[2] = {INFINITY, INFINITY};
  float seconds[2] = {INFINITY, INFINITY};
  int tiles[2] = {};

  __device__ void read(int tile, Fragment& sums) {
    const bounds::Terms* terms = lane_terms(job, tile);
    float before[2] = {firsts[0], firsts[1]};
    const auto note_tile = [&] {
      for (int half = 0; half < 2; ++half)
        tiles[half] = firsts[half] != before[half] ? tile : tiles[half];
    };
#pragma unroll
    for (int group = 0; group < kBaseTile / 8; ++group) {
      bounder.bound(terms, group, sums);
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        const float key = with_slot(sums[4 * group + i], 2 * group + i % 2);
        seconds[i / 2] = fminf(seconds[i / 2], fmaxf(firsts[i / 2], key));
        firsts[i / 2] = fminf(firsts[i / 2], key);
      }
      if (kSets && --groups_left == 0) {
        note_tile();
        if (record < sets) write();
        groups_left = set_groups;
        for (int half = 0; half < 2; ++half) before[half] = firsts[half] = seconds[half] = INFINITY;
      }
    }
    note_tile();
  }

  __device__ void finish() {
    if (!kSets) write();
  }

  __device__ void write() {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      LeastTwo own{firsts[half], seconds[half],
                   tiles[half] * kBaseTile + column_of(__float_as_int(firsts[half]) & 31)};
      for (int distance = 1; distance < 4; distance *= 2) {
        own.add({__shfl_xor_sync(kWarp, own.first, distance),
                 __shfl_xor_sync(kWarp, own.second, distance),
                 __shfl_xor_sync(kWarp, own.position, distance)});
      }
      if (lane() % 4 == 0) records[record * job.queries.positions + position + 8 * half] = own;
    }
    ++record;
  }
};

template <bool kWarpgroups, bool kSets>
__global__ void __launch_bounds__(kProductThreads, 1)
    keep_least_two(const __grid_constant__ Products job, LeastTwo* records, int set_groups,
                   int sets) {
  run_products<kWarpgroups>(job, [&](int position, int split) {
    return LeastTwoReader<kSets>{job, records, set_groups, sets, position, split};
  });
}

// The grid's second axis is the sets.
__global__ void decide(Search search, Products job, const LeastTwo* records, Doubts doubts) {
  const int64_t position = thread_number();
  const int32_t query = job.queries.rows[position];
  if (query < 0) return;
  const int64_t set = blockIdx.y;
  LeastTwo least = records[set * job.queries.positions + position];
  for (int split = 1; split < job.splits; ++split)
    least.add(records[split * job.queries.positions + position]);
  write_place(search.job, set * search.queries.count + query, job.base.rows[least.position]);
  const float bar = bounds::upper(least.first, error_of(job.queries, job.base, position),
                                  job.base.terms[least.position]);
  if (least.second > bar && job.queries.terms[position].length <= bounds::kFarQuery) return;
  const int32_t place = atomicAdd(doubts.count, 1);
  doubts.queries[place] = query;
  doubts.sets[place] = static_cast<int32_t>(set);
  doubts.bars[place] = bar;
}

struct alignas(8) Contender {
  float lower;
  int32_t position;
};

// By the queries' positions. A count above the capacity marks a list that has overflowed.
struct Shortlists {
  Contender* contenders;
  int32_t* counts;
  float* bars;
  int capacity;
};

__global__ void open_lists(Rounded::View queries, const float* bars, Shortlists lists) {
  const int64_t position = thread_number();
  const bool exists = queries.rows[position] >= 0;
  const bool is_far = queries.terms[position].length > bounds::kFarQuery;
  // Below the bounds of what only pads the base.
  constexpr float kOpen = bounds::kNever / 2;
  lists.counts[position] = is_far ? lists.capacity + 1 : 0;
  lists.bars[position] =
      !exists || is_far ? -INFINITY : (bars != nullptr ? fminf(bars[position], kOpen) : kOpen);
}

struct ShortlistReader {
  const Products& job;
  const Shortlists& lists;
  int position;
  Bounder bounder{job, position};
  float bars[2] = {lists.bars[position], lists.bars[position + 8]};

  __device__ void read(int tile, Fragment& sums) {
    const bounds::Terms* terms = lane_terms(job, tile);
    float least[2] = {INFINITY, INFINITY};
#pragma unroll
    for (int group = 0; group < kBaseTile / 8; ++group) {
      bounder.bound(terms, group, sums);
#pragma unroll
      for (int i = 0; i < 4; ++i) least[i / 2] = fminf(least[i / 2], sums[4 * group + i]);
    }
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      if (least[half] <= bars[half]) append(tile, half, sums);
    }
    __syncwarp();
  }

  __device__ void append(int tile, int half, const Fragment& sums) {
    unsigned hits = 0;
#pragma unroll
    for (int slot = 0; slot < 32; ++slot) {
      if (sums[index_of(half, slot)] <= bars[half]) hits |= 1U << slot;
    }
    const int own = position + 8 * half;
    const int start = atomicAdd(lists.counts + own, __popc(hits));
    if (start + __popc(hits) > lists.capacity) {
      bars[half] = -INFINITY;
      return;
    }
    Contender* next = lists.contenders + int64_t{own} * lists.capacity + start;
#pragma unroll
    for (int first = 0; first < 32; first += 4) {
      if ((hits >> first & 15) == 0) continue;
#pragma unroll
      for (int slot = first; slot < first + 4; ++slot) {
        if ((hits >> slot & 1) != 0)
          *next++ = {sums[index_of(half, slot)], tile * kBaseTile + column_of(slot)};
      }
    }
  }

  __device__ void finish() {}
};

template <bool kWarpgroups>
__global__ void __launch_bounds__(kProductThreads, 1)
    list_contenders(const __grid_constant__ Products job,
                    const __grid_constant__ Shortlists lists) {
  run_products<kWarpgroups>(
      job, [&](int position, int /*split*/) { return ShortlistReader{job, lists, position}; });
}

// Both keep the order of floats.
__device__ unsigned as_ordered(float value) {
  return __float_as_uint(value) ^ (signbit(value) ? ~0U : 1U << 31);
}
__device__ float from_ordered(unsigned bits) {
  return __uint_as_float(bits ^ (bits >> 31 == 0 ? ~0U : 1U << 31));
}

// A warp lowers a query's bar to the `wanted`-th least upper bound, and drops what exceeds it.
__global__ void thin_out(Products job, Shortlists lists, int wanted) {
  extern __shared__ unsigned all_uppers[];
  unsigned* uppers = all_uppers + threadIdx.x / 32 * lists.capacity;
  const int64_t position = thread_number() / 32;
  if (position >= job.queries.positions) return;
  const int count = lists.counts[position];
  if (count > lists.capacity) lists.bars[position] = -INFINITY;
  if (count > lists.capacity || count < wanted) return;
  Contender* list = lists.contenders + position * lists.capacity;
  const float error = error_of(job.queries, job.base, position);
  for (int i = lane(); i < count; i += 32) {
    uppers[i] = as_ordered(bounds::upper(list[i].lower, error, job.base.terms[list[i].position]));
  }
  // The largest number that fewer than `wanted` are below. Its last bits are left high.
  unsigned limit = 0;
  constexpr unsigned kLastBits = 63;
  for (unsigned bit = 1U << 31; bit > kLastBits; bit /= 2) {
    int below = 0;
    for (int i = lane(); i < count; i += 32) below += static_cast<int>(uppers[i] < (limit | bit));
#if __CUDA_ARCH__ >= 800
    if (__reduce_add_sync(kWarp, below) < wanted) limit |= bit;
#endif
  }
  const float bar = fminf(from_ordered(limit | kLastBits), lists.bars[position]);
  int kept = 0;
  for (int first = 0; first < count; first += 32) {
    const Contender one = first + lane() < count ? list[first + lane()] : Contender{INFINITY, 0};
    const unsigned keepers = __ballot_sync(kWarp, one.lower <= bar);
    if (one.lower <= bar) list[kept + __popc(keepers & ((1U << lane()) - 1))] = one;
    kept += __popc(keepers);
  }
  if (lane() != 0) return;
  lists.counts[position] = kept;
  lists.bars[position] = bar;
}

__global__ void settle(Search search, Products job, Shortlists lists, int lanes, int32_t* hard) {
  const int64_t position = thread_number() / 32;
  const int32_t query = position < job.queries.positions ? job.queries.rows[position] : -1;
  if (query < 0) return;
  const int count = lists.counts[position];
  if (count > lists.capacity) {
    if (lane() == 0) hard[1 + atomicAdd(hard, 1)] = query;
    return;
  }
  const Contender* list = lists.contenders + position * lists.capacity;
  Nearest nearest(search, query);
  nearest.offer_rows(search, query, 0, count, lanes,
                     [&](int i) { return job.base.rows[list[i].position]; });
  nearest.write(search, 0, query);
}

// Blocks that run together should share their queries, so that those stay in the cache. Few queries
// must still fill the GPU, and evenly.
int splits_for(const Queue& queue, int64_t blocks, int64_t tiles, int64_t slabs, int64_t waves) {
  const int64_t multiprocessors = queue.target().multiprocessors;
  constexpr int64_t kCachedBytes = int64_t{14} << 20;
  const int64_t for_cache =
      slabs > kMostStages ? divide_up(multiprocessors * slabs * kQueryBytes, kCachedBytes) : 1;
  const int64_t splits =
      std::min(tiles, std::max(for_cache, divide_up(waves * multiprocessors, blocks)));
  return static_cast<int>(divide_up(tiles, divide_up(tiles, splits)));
}

template <class... Parameters>
void launch_products(const Queue& queue, void (*kernel)(Products, Parameters...), Products job,
                     std::type_identity_t<Parameters>... arguments) {
  const Target& target = queue.target();
  // An A100 has 163 KiB of shared memory, and any but an H100 at least 99.
  job.stages = target.architecture == 90 ? kMostStages : (target.architecture == 80 ? 3 : 2);
  const int bytes = job.stages * (kStageBytes + 16) + 1024;
  check_cuda(cudaFuncSetAttribute(reinterpret_cast<const void*>(kernel),
                                  cudaFuncAttributeMaxDynamicSharedMemorySize, bytes),
             "reserve shared memory");
  const int64_t items = job.queries.positions / kQueryBlock * job.splits;
  queue.launch(kernel, std::min(items, target.multiprocessors), kProductThreads, bytes, job,
               arguments...);
}

int ranking_splits(const Queue& queue, const Search& search, int64_t queries) {
  if (search.job.sets > 1) return 1;
  return splits_for(queue, divide_up(queries, kQueryBlock), divide_up(search.base.count, kBaseTile),
                    divide_up(search.base.columns, kSlabColumns), 4);
}

// Rows seen grow threefold, or for few neighbours fourfold, and bring that many times `count` hits.
int capacity_of(const Search& search) { return static_cast<int>(5 * (search.job.count + 1) + 192); }

}  // namespace

int64_t ranking_bytes(const Queue& queue, const Search& search, int64_t queries) {
  return search.job.sets * ranking_splits(queue, search, queries) * int64_t{sizeof(LeastTwo)};
}

void rank_nearest(Queue& queue, const Search& search, const Rounded::View& queries,
                  const Rounded::View& base, const Doubts& doubts) {
  const auto sets = static_cast<int>(search.job.sets);
  const Products job{queries, base, 0, static_cast<int>(base.positions / kBaseTile),
                     ranking_splits(queue, search, queries.positions)};
  const auto records = queue.array<LeastTwo>(queries.positions * sets * job.splits);
  const bool is_hopper = queue.target().architecture == 90;
  const auto kernel =
      sets > 1 ? (is_hopper ? keep_least_two<true, true> : keep_least_two<false, true>)
               : (is_hopper ? keep_least_two<true, false> : keep_least_two<false, false>);
  launch_products(queue, kernel, job, records.get(), divide_up(search.set_size, 8), sets);
  queue.launch(decide, dim3(queries.positions / 256, sets), 256, 0, search, job, records.get(),
               doubts);
}

int64_t shortlist_bytes(const Search& search) {
  return (capacity_of(search) + 1) * int64_t{sizeof(Contender)};
}

void search_by_shortlists(Queue& queue, const Search& search, const Rounded::View& queries,
                          const Rounded::View& base, const float* bars, int32_t* hard) {
  // With a bar that is known, measuring more than these would be slower than a matrix of keys.
  const auto few = static_cast<int>(std::max<int64_t>(16, search.base.count / 12));
  const int capacity = bars != nullptr ? std::min(few, capacity_of(search)) : capacity_of(search);
  const auto memory = queue.array<Contender>(queries.positions * (capacity + 1));
  auto* counts = reinterpret_cast<int32_t*>(memory.get() + queries.positions * capacity);
  const Shortlists lists{memory.get(), counts, reinterpret_cast<float*>(counts + queries.positions),
                         capacity};
  queue.launch(open_lists, queries.positions / 256, 256, 0, queries, bars, lists);

  const int64_t wanted = search.job.count + (search.job.skips_own != 0 ? 1 : 0);
  const int64_t tiles = base.positions / kBaseTile;
  const int64_t growth = wanted > 32 ? 3 : 4;
  Products job{queries, base};
  for (int64_t end = bars != nullptr ? tiles : divide_up(2 * wanted, kBaseTile);
       job.first_tile < tiles; end *= growth) {
    job.tiles = static_cast<int>(std::min(end, tiles)) - job.first_tile;
    // Short ranges keep the blocks in step, so that they share the base's tiles too.
    constexpr int64_t kMostTiles = 64;
    const int64_t splits = std::max<int64_t>(
        splits_for(queue, queries.positions / kQueryBlock, job.tiles, base.slabs, 8),
        divide_up(job.tiles, kMostTiles));
    job.splits = static_cast<int>(divide_up(job.tiles, divide_up(job.tiles, splits)));
    launch_products(
        queue, queue.target().architecture == 90 ? list_contenders<true> : list_contenders<false>,
        job, lists);
    job.first_tile += job.tiles;
    if (bars != nullptr) break;
    const int warps = std::clamp((48 << 10) / (4 * capacity), 1, 8);
    queue.launch(thin_out, divide_up(queries.positions, warps), 32 * warps, 4 * warps * capacity,
                 job, lists, wanted);
  }
  const ListLaunch launch(search.job.count);
  queue.launch(settle, divide_up(queries.positions, launch.warps), 32 * launch.warps,
               launch.shared_bytes, search, job, lists, lanes_for(search.base, 8), hard);
}

}  // namespace tenon::cuda
