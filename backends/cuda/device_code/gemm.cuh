// A product of bf16 matrices on Hopper's warpgroup instructions.
//
// A block stays on its multiprocessor and takes tile after tile of 128 x kWidth sums, 64 deep at a
// step. One warp loads, two warpgroups multiply, and seven warps run the epilogue of the tile
// before. The blocks of a cluster have the same columns, and share the loads of those.
//
// A sum adds its terms in an order that follows from the shapes and from the padding along its own
// depth, so a row has the same bits wherever it lies.

// Which axis has padding to skip, in groups of kGroup rows.
enum class Skips {
  kNothing,
  kRows,          // of the result, by a list of the real groups
  kDepth,         // likewise
  kSampleSquare,  // each matrix's rows and columns, by its length; their sums are zero
  kSampleDepth    // each matrix's depth, by its length
};

struct Operand {
  const TensorMap& boxes;
  const TensorMap& groups;
};

// `Plan` has the constants of codegen/gemm_plan.hpp.
template <class Plan, class Index>
class Gemm : Plan {
  using Plan::kM, Plan::kN, Plan::kK, Plan::kBatch, Plan::kWidth, Plan::kStages, Plan::kCluster,
      Plan::kSplits, Plan::kSkips, Plan::kGroup, Plan::kIsGram;

 public:
  using Sums = float[kWidth / 2];

  // `real` has each matrix's length, or else the number of real groups and the first row of each.
  Gemm(Operand a, Operand b, const int* real) : a_(a), b_(b), real_(real) {
    if (threadIdx.x == 0) {
      for (int stage = 0; stage < kStages; ++stage) {
        init_barrier(full(stage), 1);
        init_barrier(empty(stage), 8 * kCluster);
      }
      init_barrier(handed_over(), 8);
      init_barrier(finished(), kFinishers / 32);
      asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
    }
    kCluster > 1 ? meet_cluster() : __syncthreads();
  }

  // Stores the sums as they are, each split's after the one before.
  template <class Multiply>
  void store_sums(Multiply instruction, float* result) const {
    run<false>(
        instruction,
        [&](const Job& job, const Sums& sums, unsigned) {
          const int lane = threadIdx.x % 32;
          const int column = job.first_n + lane % 4 * 2;
#pragma unroll
          for (int half = 0; half < 2; ++half) {
            const int row = result_row(job, threadIdx.x / 32 * 16 + half * 8 + lane / 4);
            if (row >= kM) continue;
            float* to = result + ((i64{job.split} * kBatch + job.matrix) * kM + row) * kN + column;
#pragma unroll
            for (int j = 0; j < kWidth / 8; ++j) {
              if (kN % kWidth != 0 && column + 8 * j >= kN) break;
              store(to + 8 * j, sums[4 * j + 2 * half], sums[4 * j + 2 * half + 1]);
            }
          }
        },
        [] {});
  }

  // Rounds the sums to bf16, and passes them on eight at a time. Given their place in the result,
  // `announce` asks the cache for what they will need. The epilogue is three nested functions:
  // `begin(column)(place)(sums, whether they are inside the result)`. The first two only load, the
  // second for kAtOnce rows at a time.
  template <int kAtOnce, class Multiply, class Announce, class Begin>
  void pass_on(Multiply instruction, Announce announce, Begin begin) const {
    run<true>(
        instruction, [&](const Job&, const Sums& sums, unsigned lap) { hand_over(sums, lap); },
        [&] {
          each_job(
              [&](const Job& job, unsigned lap) { finish<kAtOnce>(job, lap, announce, begin); });
        });
  }

 private:
  static constexpr int kRows = 128;
  static constexpr int kTilesAcross = (kN + kWidth - 1) / kWidth;
  static constexpr int kFinishers = 7 * 32;
  static constexpr int kNowhere = 1 << 30;
  // A Gram matrix's rows are among its columns.
  static constexpr int kBytesOfA = kIsGram ? 0 : kRows * 128;
  static constexpr int kStageBytes = kBytesOfA + kWidth * 128;
  static constexpr int kPitch = 2 * kWidth + 16;  // of the rounded sums
  static constexpr bool kHasList = kSkips == Skips::kRows || kSkips == Skips::kDepth;

  struct Job {
    int number;
    int split;
    int matrix;
    int first_m;
    int first_n;
    int first_step;
    int steps;
    int length;  // of the axis that has padding
  };

  static unsigned window() { return unsigned(__cvta_generic_to_shared(shared_memory)); }
  static unsigned full(int stage) { return window() + 8 * stage; }
  static unsigned empty(int stage) { return full(kStages + stage); }
  static unsigned handed_over() { return full(2 * kStages); }
  static unsigned finished() { return full(2 * kStages + 1); }
  static unsigned staged(int stage) {
    return (full(2 * kStages + 2) + 1023) / 1024 * 1024 + stage * kStageBytes;
  }
  static unsigned rank() { return blockIdx.x % kCluster; }
  static int clusters() { return gridDim.x / kCluster; }

  int listed_rows() const { return kHasList ? real_[0] * kGroup : 0; }
  static int tiles_down(int listed) {
    return ((kSkips == Skips::kRows ? listed : kM) + kRows * kCluster - 1) / (kRows * kCluster);
  }
  static int job_count(int listed) { return kSplits * kBatch * tiles_down(listed) * kTilesAcross; }

  // Jobs go down a band of eight before they go across, so that a wave's operands fit the cache.
  Job job_at(int number, int listed) const {
    constexpr int kBand = 8;
    const int down = tiles_down(listed);
    const int tile = number % (down * kTilesAcross);
    const int band = tile / (kBand * kTilesAcross) * kBand;
    const int within = tile % (kBand * kTilesAcross);
    const int height = smaller(kBand, down - band);
    const int top = (band + within % height) * kRows * kCluster;
    Job job;
    job.number = number;
    job.split = number / (down * kTilesAcross) / kBatch;
    job.matrix = number / (down * kTilesAcross) % kBatch;
    job.first_m = top + rank() * kRows;
    job.first_n = within / height * kWidth;
    job.length = kHasList || kSkips == Skips::kNothing ? listed : real_[job.matrix];
    const bool has_depth = kSkips == Skips::kDepth || kSkips == Skips::kSampleDepth;
    int depth = has_depth ? smaller(job.length, kK) : kK;
    if (kSkips == Skips::kSampleSquare && larger(top, job.first_n) >= job.length) depth = 0;
    // One step past the end makes sums of zero.
    job.steps = larger((depth + 64 * kSplits - 1) / (64 * kSplits), 1);
    job.first_step = job.split * job.steps;
    return job;
  }

  template <class Visit>
  void each_job(Visit visit) const {
    const int listed = listed_rows();
    unsigned lap = 0;
#pragma unroll 1
    for (int number = blockIdx.x / kCluster; number < job_count(listed); number += clusters()) {
      visit(job_at(number, listed), lap);
      lap ^= 1;
    }
  }

  // Where a row lies in memory, given its place among those that are not skipped.
  int real_row(const Job& job, int place) const {
    constexpr int kEnd = kSkips == Skips::kSampleSquare ? kM : kK;
    if (!kHasList) return place < job.length || place >= kEnd ? place : kNowhere + place;
    return place < job.length ? real_[1 + place / kGroup] + place % kGroup : kNowhere + place;
  }
  int result_row(const Job& job, int row) const {
    return kSkips == Skips::kRows ? real_row(job, job.first_m + row) : job.first_m + row;
  }

  // A lane's piece of an operand's tile. The tile is kExtent lines of 128 bytes: one for each of
  // its rows if the depth is contiguous, and else one for each depth, for 64 rows after 64. With
  // padding a piece is a group, but one copy takes all of a box's groups if they lie in a row.
  template <int kExtent, bool kDepthIsContiguous, int kBoxRows, int kSharers, bool kIsPadded>
  struct Piece {
    static constexpr int kLines = kIsPadded ? kGroup : kBoxRows;
    static constexpr int kInBox = kBoxRows / kLines;
    static constexpr int kCount = kExtent / kLines / kSharers;

    Piece(const Gemm& gemm, const Job& job, int first)
        : gemm(gemm),
          job(job),
          line((rank() % kSharers * kCount + threadIdx.x % 32) * kLines),
          column(kDepthIsContiguous ? 64 * job.first_step : first + line / 64 * 64),
          place(kDepthIsContiguous ? first + line : 64 * job.first_step + line % 64) {
      locate();
    }

    void locate() {
      row = kIsPadded ? gemm.real_row(job, place) : place;
      if (!kIsPadded) return;
      const int lane = threadIdx.x % 32;
      const int leader = lane - lane % kInBox;
      const bool strays = row != __shfl_sync(~0U, row, leader) + (lane - leader) * kGroup;
      is_boxed = (__ballot_sync(~0U, strays) >> leader & ((1U << kInBox) - 1)) == 0;
    }

    void copy_and_advance(unsigned tile, Operand operand, unsigned barrier) {
      const int lane = threadIdx.x % 32;
      if (lane < kCount && (!is_boxed || lane % kInBox == 0)) {
        copy_box<kSharers>(tile + 128 * line, is_boxed ? operand.boxes : operand.groups, column,
                           row, job.matrix, barrier);
      }
      (kDepthIsContiguous ? column : place) += 64;
      if (!kDepthIsContiguous) locate();
    }

    const Gemm& gemm;
    const Job& job;
    int line;
    int column;
    int place;
    int row = 0;
    bool is_boxed = true;
  };

  template <bool kLoadsA, bool kLoadsB>
  void load() const {
    constexpr bool kPadsA = kSkips != Skips::kNothing;
    constexpr bool kPadsB = kPadsA && kSkips != Skips::kRows;
    Ring<kStages> ring;
    each_job([&](const Job& job, unsigned) {
      Piece<kRows, !Plan::kTurnsA, Plan::kBoxRowsA, 1, kPadsA> a(*this, job, job.first_m);
      Piece<kWidth, Plan::kTurnsB, Plan::kBoxRowsB, kCluster, kPadsB> b(*this, job, job.first_n);
#pragma unroll 1
      for (int step = 0; step < job.steps; ++step, ring.advance()) {
        wait_for_phase(empty(ring.stage), ring.parity ^ 1);
        if (kLoadsB && threadIdx.x % 32 == 0) arrive_expecting(full(ring.stage), kStageBytes);
        __syncwarp();
        if (kLoadsA) a.copy_and_advance(staged(ring.stage), a_, full(ring.stage));
        if (kLoadsB) b.copy_and_advance(staged(ring.stage) + kBytesOfA, b_, full(ring.stage));
      }
    });
  }

  // Of swizzled lines, in groups of eight that lie 1024 bytes apart and runs of 64 that lie 8192.
  static u64 describe(unsigned address) {
    return u64{1} << 62 | u64{1024 / 16} << 32 | u64{8192 / 16} << 16 | (address & 0x3FFFF) / 16;
  }

  static void release(unsigned stage) {
    if (threadIdx.x % 32 >= kCluster) return;
    kCluster > 1 ? arrive_in_block(empty(stage), threadIdx.x % 32) : arrive(empty(stage));
  }

  template <class Multiply, class Deliver>
  void multiply(int warpgroup, Multiply instruction, Deliver deliver) const {
    constexpr int kStepOfA = (Plan::kTurnsA ? 2048 : 32) / 16;
    constexpr int kStepOfB = (Plan::kTurnsB ? 32 : 2048) / 16;
    Ring<kStages> ring;
    Sums sums;
    each_job([&](const Job& job, unsigned lap) {
      const unsigned own = ((kIsGram ? job.first_m : 0) + 64 * warpgroup) * 128;
      unsigned earlier = 0;
#pragma unroll 1
      for (int step = 0; step < job.steps; ++step, ring.advance()) {
        const u64 a = describe(staged(ring.stage) + own);
        const u64 b = describe(staged(ring.stage) + kBytesOfA);
        wait_for_phase(full(ring.stage), ring.parity);
        asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
#pragma unroll
        for (int i = 0; i < 4; ++i) instruction(sums, a + i * kStepOfA, b + i * kStepOfB, step + i);
        asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
        asm volatile("wgmma.wait_group.sync.aligned 1;" ::: "memory");
        if (step > 0) release(earlier);
        earlier = ring.stage;
      }
      asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
#pragma unroll
      for (float& sum : sums) asm volatile("" : "+f"(sum)::"memory");
      release(earlier);
      deliver(job, sums, lap);
    });
  }

  static void hand_over(const Sums& sums, unsigned lap) {
    const int lane = threadIdx.x % 32;
    const unsigned to =
        staged(kStages) + (threadIdx.x / 32 * 16 + lane % 16) * kPitch + lane / 16 * 16;
    wait_for_phase(finished(), lap ^ 1);
#pragma unroll
    for (int j = 0; j < kWidth / 16; ++j) {
      unsigned pairs[4];
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        asm("cvt.rn.bf16x2.f32 %0, %2, %1;"
            : "=r"(pairs[i])
            : "f"(sums[8 * j + 2 * i]), "f"(sums[8 * j + 2 * i + 1]));
      }
      asm volatile(
          "stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(to + 32 * j),
          "r"(pairs[0]), "r"(pairs[1]), "r"(pairs[2]), "r"(pairs[3])
          : "memory");
    }
    __syncwarp();
    if (lane == 0) arrive(handed_over());
  }

  // A finishing thread's share of a tile: eight columns of every kDown-th row.
  struct Share {
    static constexpr int kAcross = kWidth / 8;
    static constexpr int kDown = kFinishers / kAcross;

    Share(const Gemm& gemm, const Job& job)
        : gemm(gemm),
          job(job),
          own(threadIdx.x - (blockDim.x - kFinishers)),
          column(job.first_n + own % kAcross * 8),
          top(own < kDown * kAcross && column < kN ? own / kAcross : kRows) {}

    int real_row(int row) const { return row < kRows ? gemm.result_row(job, row) : kM; }
    Index place(int real) const {
      return (Index(job.matrix) * kM + (real < kM ? real : 0)) * kN + column;
    }
    Pack<bf16, 8> sums(int row) const {
      const unsigned offset = staged(kStages) - window() + smaller(row, kRows - 1) * kPitch;
      return ::load<8>(reinterpret_cast<bf16*>(shared_memory) + offset / 2 + own % kAcross * 8);
    }

    // A sector serves two threads.
    template <class Announce>
    void announce_all(Announce announce) const {
#pragma unroll 10
      for (int row = own % 2 == 0 ? top : kRows; row < kRows; row += kDown) {
        announce(place(real_row(row)));
      }
    }

    // All rows' loads start before any is used.
    template <int kCount, class BeginRow>
    void finish_rows(BeginRow begin_row, int row, const int* real) const {
      const auto end = begin_row(place(real[kCount - 1]));
      if constexpr (kCount > 1) finish_rows<kCount - 1>(begin_row, row, real);
      end(sums(row + (kCount - 1) * kDown), real[kCount - 1] < kM);
    }

    const Gemm& gemm;
    const Job& job;
    int own;
    int column;
    int top;
  };

  template <int kAtOnce, class Announce, class Begin>
  void finish(const Job& job, unsigned lap, Announce announce, Begin begin) const {
    // During a long product the cache would lose what was announced before it.
    constexpr bool kIsShort = kK <= 1024;
    const Share share(*this, job);
    const auto begin_row = begin(smaller(share.column, kN - 8));
    int next[kAtOnce];
    const auto look_up = [&](int row) {
#pragma unroll
      for (int i = 0; i < kAtOnce; ++i) next[i] = share.real_row(row + i * Share::kDown);
    };
    look_up(share.top);
    if (kIsShort && job.number < clusters()) share.announce_all(announce);
    wait_for_phase(handed_over(), lap);
    if (!kIsShort) {
      share.announce_all(announce);
    } else if (const int listed = listed_rows(); job.number + clusters() < job_count(listed)) {
      Share(*this, job_at(job.number + clusters(), listed)).announce_all(announce);
    }
#pragma unroll 1
    for (int row = share.top; row < kRows; row += kAtOnce * Share::kDown) {
      int real[kAtOnce];
#pragma unroll
      for (int i = 0; i < kAtOnce; ++i) real[i] = next[i];
      look_up(row + kAtOnce * Share::kDown);
      share.template finish_rows<kAtOnce>(begin_row, row, real);
    }
    __syncwarp();
    if (threadIdx.x % 32 == 0) arrive(finished());
  }

  // No block of a cluster may end while another can still write to it.
  template <bool kHasFinishers, class Multiply, class Deliver, class Finish>
  void run(Multiply instruction, Deliver deliver, Finish finish_all) const {
    const int warp = __shfl_sync(~0U, threadIdx.x / 32, 0);
    if (warp < 8) {
      if constexpr (kHasFinishers) asm volatile("setmaxnreg.inc.sync.aligned.u32 168;");
      multiply(warp / 4, instruction, deliver);
      if (kCluster > 1) meet_cluster();
    } else {
      if constexpr (kHasFinishers) asm volatile("setmaxnreg.dec.sync.aligned.u32 88;");
      if (warp == 8) load<kHasFinishers && !kIsGram, true>();
      if (warp == 9 && !kHasFinishers && !kIsGram) load<true, false>();
      if (warp > 8) finish_all();
      if (kCluster > 1) meet_cluster();
    }
  }

  Operand a_;
  Operand b_;
  const int* real_;
};
