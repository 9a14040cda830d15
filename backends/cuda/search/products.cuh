// Products of 256 rounded queries with tile after tile of 128 rows, which never leave registers.
//
// A block has five warpgroups. The first copies slabs into a ring of stages in shared memory. Each
// of the others multiplies 64 queries, so a warp has 16 x 128 products. Compute capability 9.0 has
// bulk copies and warpgroup instructions for this, and 8.0 asynchronous copies and warps' products.
#pragma once

#include "search/rounded.hpp"
#include "search/rows.cuh"

namespace tenon::cuda {

constexpr int kProductThreads = 640;
constexpr int kQueryBytes = kQueryBlock * 128;
constexpr int kTileBytes = kBaseTile * 128;
constexpr int kStageBytes = kQueryBytes + kTileBytes;
constexpr int kMostStages = 4;

// An item is a block of queries and one of `splits` ranges of the tiles.
struct Products {
  Rounded::View queries;
  Rounded::View base;
  int first_tile;
  int tiles;
  int splits;
  int stages;
};

// A lane has two rows, lane / 4 and 8 below that, and 32 slots of each.
using Fragment = float[64];
__device__ inline int index_of(int half, int slot) { return slot / 2 * 4 + half * 2 + slot % 2; }
__device__ inline int column_of(int slot) { return slot / 2 * 8 + lane() % 4 * 2 + slot % 2; }

#if __CUDA_ARCH__ >= 800

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
constexpr bool kHasWarpgroups = true;
#else
constexpr bool kHasWarpgroups = false;
#endif

__device__ inline void wait_for_phase(unsigned barrier, unsigned parity) {
  asm volatile(
      "{\n.reg .pred done;\nagain:\n"
#if __CUDA_ARCH__ >= 900
      "mbarrier.try_wait.parity.shared.b64 done, [%0], %1;\n"
#else
      "mbarrier.test_wait.parity.shared.b64 done, [%0], %1;\n"
#endif
      "@!done bra again;\n}" ::"r"(barrier),
      "r"(parity)
      : "memory");
}

__device__ inline void arrive(unsigned barrier) {
  asm volatile("{\n.reg .b64 state;\nmbarrier.arrive.shared.b64 state, [%0];\n}" ::"r"(barrier)
               : "memory");
}

template <bool kBulk>
__device__ void copy_slab(unsigned to, const char* from, unsigned bytes, unsigned barrier) {
  if constexpr (kBulk) {
    asm volatile(
        "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::
            "r"(to),
        "l"(from), "r"(bytes), "r"(barrier)
        : "memory");
  } else {
    for (unsigned at = 16 * threadIdx.x; at < bytes; at += 16 * 128) {
      asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(to + at), "l"(from + at)
                   : "memory");
    }
  }
}

// Rows of 128 bytes, swizzled, in groups of eight that lie 1024 bytes apart.
__device__ inline uint64_t describe_slab(unsigned address) {
  return uint64_t{1} << 62 | uint64_t{1024 / 16} << 32 | uint64_t{1} << 16 |
         (address & 0x3FFFF) / 16;
}

#define TENON_EIGHT(i)                                                                        \
  "+f"(s[i]), "+f"(s[i + 1]), "+f"(s[i + 2]), "+f"(s[i + 3]), "+f"(s[i + 4]), "+f"(s[i + 5]), \
      "+f"(s[i + 6]), "+f"(s[i + 7])

// The other warpgroups keep the tensor cores busy while this one waits.
template <int kSteps = kSlabColumns / 16>
__device__ void add_slab_by_warpgroup(Fragment& s, unsigned queries, unsigned rows, bool adds) {
  asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
#pragma unroll
  for (int k = 0; k < kSteps; ++k) {
    asm volatile(
        "{\n.reg .pred adds;\nsetp.ne.b32 adds, %66, 0;\n"
        "wgmma.mma_async.sync.aligned.m64n128k16.f32.f16.f16 {"
        "%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15,"
        "%16,%17,%18,%19,%20,%21,%22,%23,%24,%25,%26,%27,%28,%29,%30,%31,"
        "%32,%33,%34,%35,%36,%37,%38,%39,%40,%41,%42,%43,%44,%45,%46,%47,"
        "%48,%49,%50,%51,%52,%53,%54,%55,%56,%57,%58,%59,%60,%61,%62,%63}, "
        "%64, %65, adds, 1, 1, 0, 0;\n}"
        : TENON_EIGHT(0), TENON_EIGHT(8), TENON_EIGHT(16), TENON_EIGHT(24), TENON_EIGHT(32),
          TENON_EIGHT(40), TENON_EIGHT(48), TENON_EIGHT(56)
        : "l"(describe_slab(queries) + 2 * k), "l"(describe_slab(rows) + 2 * k),
          "r"(static_cast<int>(adds || k > 0)));
  }
  asm volatile("wgmma.commit_group.sync.aligned;\nwgmma.wait_group.sync.aligned 0;" ::: "memory");
#pragma unroll
  for (float& sum : s) asm volatile("" : "+f"(sum)::"memory");
}

__device__ inline void load_matrices(unsigned (&to)[4], unsigned slab, int row, int chunk) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
               : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
               : "r"(slab + row * 128 + (chunk ^ lane() % 8) * 16)
               : "memory");
}

// `queries` are the warp's own.
__device__ inline void add_slab_by_warp(Fragment& sums, unsigned queries, unsigned rows) {
#pragma unroll
  for (int k = 0; k < kSlabColumns / 16; ++k) {
    unsigned a[4];
    load_matrices(a, queries, lane() % 16, 2 * k + lane() / 16);
#pragma unroll
    for (int pair = 0; pair < kBaseTile / 16; ++pair) {
      unsigned b[4];
      load_matrices(b, rows, 16 * pair + lane() / 16 * 8 + lane() % 8, 2 * k + lane() / 8 % 2);
#pragma unroll
      for (int i = 0; i < 2; ++i) {
        float* s = sums + 8 * pair + 4 * i;
        asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, "
            "{%8,%9}, {%0,%1,%2,%3};"
            : "+f"(s[0]), "+f"(s[1]), "+f"(s[2]), "+f"(s[3])
            : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[2 * i]), "r"(b[2 * i + 1]));
      }
    }
  }
}

// Where the copies and the products are. Queries of few slabs stay for all of an item's tiles, so
// their slots turn only when they are copied. A slot is then still free whenever a stage is.
struct Ring {
  unsigned start;
  int stages;
  int stage = 0;
  unsigned parity = 0;

  __device__ unsigned queries(int slot) const { return start + slot * kQueryBytes; }
  __device__ unsigned rows() const { return start + stages * kQueryBytes + stage * kTileBytes; }
  __device__ unsigned full(int at) const { return start + stages * kStageBytes + 16 * at; }
  __device__ unsigned empty(int at) const { return full(at) + 8; }
  __device__ int after(int slot) const { return slot + 1 == stages ? 0 : slot + 1; }
  __device__ void turn() {
    stage = after(stage);
    parity ^= static_cast<unsigned>(stage == 0);
  }
};

template <class Visit>
__device__ void each_item(const Products& job, Visit visit) {
  const auto items = static_cast<int>(job.queries.positions / kQueryBlock) * job.splits;
  const int each = (job.tiles + job.splits - 1) / job.splits;
  for (auto item = static_cast<int>(blockIdx.x); item < items;
       item += static_cast<int>(gridDim.x)) {
    const int split = item % job.splits;
    visit(item / job.splits, split, job.first_tile + split * each,
          job.first_tile + min((split + 1) * each, job.tiles));
  }
}

template <bool kBulk>
__device__ void copy_slabs(const Products& job, Ring ring) {
  const int slabs = job.base.slabs;
  int slot = 0;
  each_item(job, [&](int block, [[maybe_unused]] int split, int first, int end) {
    const char* queries = job.queries.directions + int64_t{block} * slabs * kQueryBytes;
    const char* rows = job.base.directions + int64_t{first} * slabs * kTileBytes;
    // Queries that stay are copied all at once, so the next item's should be in the cache by then.
    if constexpr (kBulk) {
      const int64_t next = block + (gridDim.x + split) / job.splits;
      if (slabs <= ring.stages && next * kQueryBlock < job.queries.positions) {
        asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(job.queries.directions +
                                                                        next * slabs * kQueryBytes),
                     "r"(slabs * kQueryBytes));
      }
    }
    for (int tile = first; tile < end; ++tile) {
      const bool copies_queries = tile == first || slabs > ring.stages;
      for (int slab = 0; slab < slabs; ++slab, rows += kTileBytes, ring.turn()) {
        const unsigned full = ring.full(ring.stage);
        wait_for_phase(ring.empty(ring.stage), ring.parity ^ 1);
        if constexpr (kBulk) {
          asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(full),
                       "r"(copies_queries ? kStageBytes : kTileBytes)
                       : "memory");
        }
        if (copies_queries) {
          copy_slab<kBulk>(ring.queries(slot), queries + int64_t{slab} * kQueryBytes, kQueryBytes,
                           full);
          slot = ring.after(slot);
        }
        copy_slab<kBulk>(ring.rows(), rows, kTileBytes, full);
        if constexpr (!kBulk) {
          asm volatile("cp.async.mbarrier.arrive.noinc.shared.b64 [%0];" ::"r"(full) : "memory");
        }
      }
    }
  });
  if constexpr (!kBulk) asm volatile("cp.async.wait_all;" ::: "memory");
}

// For each item it makes a `Reader` of the first of the lane's two positions and the split, whose
// `read` gets each tile's products, and then calls its `finish`.
template <bool kWarpgroups, class MakeReader>
__device__ void multiply_slabs(const Products& job, Ring ring, MakeReader make_reader) {
  const int slabs = job.base.slabs;
  const int warp = __shfl_sync(kWarp, static_cast<int>(threadIdx.x / 32) - 4, 0);
  const unsigned own_queries = (kWarpgroups ? warp / 4 * 64 : warp * 16) * 128;
  int slot = 0;
  each_item(job, [&](int block, int split, int first, int end) {
    auto reader = make_reader(block * kQueryBlock + warp * 16 + lane() / 4, split);
    const int first_slot = slot;
#pragma unroll 1
    for (int tile = first; tile < end; ++tile) {
      if (slabs <= ring.stages) slot = first_slot;
      asm volatile("prefetch.global.L1 [%0];" ::"l"(job.base.terms + int64_t{tile} * kBaseTile +
                                                    4 * lane()));
      Fragment sums;
      if constexpr (!kWarpgroups) {
        for (float& sum : sums) sum = 0;
      }
#pragma unroll 1
      for (int slab = 0; slab < slabs; ++slab, slot = ring.after(slot), ring.turn()) {
        wait_for_phase(ring.full(ring.stage), ring.parity);
        if constexpr (kWarpgroups) {
          add_slab_by_warpgroup(sums, ring.queries(slot) + own_queries, ring.rows(), slab > 0);
        } else {
          add_slab_by_warp(sums, ring.queries(slot) + own_queries, ring.rows());
          __syncwarp();
        }
        if (lane() == 0) arrive(ring.empty(ring.stage));
      }
      reader.read(tile, sums);
    }
    reader.finish();
  });
}

template <bool kWantsWarpgroups, class MakeReader>
__device__ void run_products(const Products& job, MakeReader make_reader) {
  constexpr bool kWarpgroups = kWantsWarpgroups && kHasWarpgroups;
  extern __shared__ char stages[];
  const Ring ring{(static_cast<unsigned>(__cvta_generic_to_shared(stages)) + 1023) / 1024 * 1024,
                  job.stages};
  if (threadIdx.x < job.stages) {
    const auto stage = static_cast<int>(threadIdx.x);
    asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(ring.full(stage)),
                 "r"(kWarpgroups ? 1 : 128));
    asm volatile("mbarrier.init.shared.b64 [%0], 16;" ::"r"(ring.empty(stage)));
    if constexpr (kWarpgroups) asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
  }
  __syncthreads();
  if (threadIdx.x < 128) {
    if constexpr (kWarpgroups) asm volatile("setmaxnreg.dec.sync.aligned.u32 32;");
    if (!kWarpgroups || threadIdx.x == 0) copy_slabs<kWarpgroups>(job, ring);
  } else {
    if constexpr (kWarpgroups) asm volatile("setmaxnreg.inc.sync.aligned.u32 112;");
    multiply_slabs<kWarpgroups>(job, ring, make_reader);
  }
}

#else

// No search is ranked on an older GPU. This only names what a reader must have.
template <bool kWantsWarpgroups, class MakeReader>
__device__ void run_products(const Products& /*job*/, MakeReader make_reader) {
  using Reader = decltype(make_reader(0, 0));
  static_assert(&Reader::read != nullptr && &Reader::finish != nullptr);
}

#endif

// Blocks that run together should share their queries, so that those stay in the cache. Few queries
// must still fill the GPU, and evenly.
inline int splits_for(const Queue& queue, int64_t blocks, int64_t tiles, int64_t slabs,
                      int64_t waves) {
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

}  // namespace tenon::cuda
