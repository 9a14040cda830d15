// The main loop of gemm.cuh on Hopper's warpgroup instructions.
//
// A block stays on its multiprocessor and takes tile after tile, 64 deep at a step. One warp loads,
// two warpgroups multiply, and seven warps run the epilogue of the tile before. The blocks of a
// cluster have the same columns, and share the loads of those.

struct Operand {
  const TensorMap& boxes;
  const TensorMap& groups;
};

constexpr int kFinishers = 7 * 32;

template <class Plan, class Index>
class Gemm : Tiles<Plan, Index, kFinishers> {
  using Base = Tiles<Plan, Index, kFinishers>;
  using Base::kRows, Base::kPitch, Base::kIsShort, Base::kPadsA, Base::kPadsB, Base::window,
      Base::rank, Base::listed_rows, Base::job_count, Base::job_at;
  using Plan::kWidth, Plan::kStages, Plan::kCluster, Plan::kGroup, Plan::kIsGram;
  using typename Base::Job, typename Base::Share;

 public:
  using Sums = float[kWidth / 2];

  Gemm(Operand a, Operand b, const int* real) : Base(real), a_(a), b_(b) {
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

  template <class Multiply>
  void store_sums(Multiply instruction, float* result) const {
    run<false>(
        instruction,
        [&](const Job& job, const Sums& sums, unsigned) {
          Base::store_rows(job, threadIdx.x / 32 * 16, 0, sums, result);
        },
        [] {});
  }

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
  // A Gram matrix's rows are among its columns.
  static constexpr int kBytesOfA = kIsGram ? 0 : kRows * 128;
  static constexpr int kStageBytes = kBytesOfA + kWidth * 128;

  static unsigned full(int stage) { return window() + 8 * stage; }
  static unsigned empty(int stage) { return full(kStages + stage); }
  static unsigned handed_over() { return full(2 * kStages); }
  static unsigned finished() { return full(2 * kStages + 1); }
  static unsigned staged(int stage) {
    return (full(2 * kStages + 2) + 1023) / 1024 * 1024 + stage * kStageBytes;
  }
  static int clusters() { return gridDim.x / kCluster; }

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

    // Rows past the depth are the next sample's, and must arrive as zeros.
    void copy_patches(unsigned to, const TensorMap& map, unsigned barrier) const {
      using Patches = typename Plan::Patches;
      const auto [image, y, x] =
          Patches::corner(job.matrix * Plan::kK + (row < Plan::kK ? row : 0));
      const auto [tap_y, tap_x, channel] = Patches::tap_of(column < Plan::kN ? column : 0);
      const int past_the_last = Patches::corner(Plan::kBatch * Plan::kK).image;
      copy_tap<kSharers>(to, map, channel, x, y, row < Plan::kK ? image : past_the_last, tap_x,
                         tap_y, barrier);
    }

    template <bool kHasPatches>
    void copy_and_advance(unsigned tile, Operand operand, unsigned barrier) {
      const int lane = threadIdx.x % 32;
      if constexpr (kHasPatches) {
        if (lane < kCount) copy_patches(tile + 128 * line, operand.boxes, barrier);
      } else if (lane < kCount && (!is_boxed || lane % kInBox == 0)) {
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
    Ring<kStages> ring;
    each_job([&](const Job& job, unsigned) {
      Piece<kRows, !Plan::kTurnsA, Plan::kBoxRowsA, 1, kPadsA> a(*this, job, job.first_m);
      Piece<kWidth, Plan::kTurnsB, Plan::kBoxRowsB, kCluster, kPadsB> b(*this, job, job.first_n);
#pragma unroll 1
      for (int step = 0; step < job.steps; ++step, ring.advance()) {
        wait_for_phase(empty(ring.stage), ring.parity ^ 1);
        if (kLoadsB && threadIdx.x % 32 == 0) arrive_expecting(full(ring.stage), kStageBytes);
        __syncwarp();
        if (kLoadsA) a.template copy_and_advance<false>(staged(ring.stage), a_, full(ring.stage));
        if (kLoadsB) {
          b.template copy_and_advance<Plan::kHasPatches>(staged(ring.stage) + kBytesOfA, b_,
                                                         full(ring.stage));
        }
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
      for (int i = 0; i < 4; ++i) pairs[i] = paired(sums + 8 * j + 2 * i);
      asm volatile(
          "stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(to + 32 * j),
          "r"(pairs[0]), "r"(pairs[1]), "r"(pairs[2]), "r"(pairs[3])
          : "memory");
    }
    __syncwarp();
    if (lane == 0) arrive(handed_over());
  }

  template <int kAtOnce, class Announce, class Begin>
  void finish(const Job& job, unsigned lap, Announce announce, Begin begin) const {
    const Share share(*this, job);
    share.template finish<kAtOnce>(staged(kStages), begin, [&] {
      if (kIsShort && job.number < clusters()) share.announce_all(announce);
      wait_for_phase(handed_over(), lap);
      if (!kIsShort) {
        share.announce_all(announce);
      } else if (const int listed = listed_rows(); job.number + clusters() < job_count(listed)) {
        Share(*this, job_at(job.number + clusters(), listed)).announce_all(announce);
      }
    });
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
};
