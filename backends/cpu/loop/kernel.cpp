// Shares a loop's tiles among threads.
#include <cmath>

#include "kernels.hpp"
#include "loop/runner.hpp"

namespace tenon::cpu {
namespace {

// Longer sums are made of partial sums, which keeps their rounding error small.
constexpr int64_t kMostTilesInOneSum = 256;

class LoopKernel : public Kernel {
 public:
  LoopKernel(const LoopSource& source, ThreadPool& pool)
      : pool_(pool),
        program_(source),
        outer_tiles_(program_.tiling.tiles(~program_.tiling.reduced())),
        reduced_tiles_(program_.tiling.tiles(program_.tiling.reduced())),
        parts_(pool.parts_for(program_.cycles, outer_tiles_ * reduced_tiles_)) {
    if (outer_tiles_ < 4 * parts_ || program_.sums_cached_rows(parts_)) {
      segments_ = std::min<int64_t>(parts_, reduced_tiles_);
    }
    if (reduced_tiles_ > kMostTilesInOneSum) {
      const auto root = static_cast<int64_t>(std::sqrt(reduced_tiles_));
      segments_ = std::min(round_up(root, parts_), reduced_tiles_);
    }
    pool.reserve_scratch(Runner::scratch_bytes(program_));
  }

  size_t workspace_bytes() const override {
    return segments_ == 1 ? 0 : outer_tiles_ * segments_ * program_.accumulator_bytes;
  }

  void enqueue(const tenon_launch& launch) override {
    const auto runner_for = [&](int part) {
      return Runner(program_, pool_.scratch(part), launch.buffers);
    };
    if (segments_ == 1) {
      pool_.run(parts_, [&](int part) { runner_for(part).run(share(outer_tiles_, part, parts_)); });
      return;
    }
    const auto partial = [&](int64_t outer, int64_t segment) {
      return static_cast<std::byte*>(launch.workspace) +
             (outer * segments_ + segment) * program_.accumulator_bytes;
    };
    pool_.run(parts_, [&](int part) {
      Runner runner = runner_for(part);
      const Range jobs = share(segments_ * outer_tiles_, part, parts_);
      for (int64_t job = jobs.begin; job < jobs.end; ++job) {
        const auto [segment, outer] = std::div(job, outer_tiles_);
        runner.reduce(outer, share(reduced_tiles_, segment, segments_), partial(outer, segment));
      }
    });
    const int parts = pool_.parts_for(
        static_cast<double>(workspace_bytes()) / 8 + program_.late_cycles, outer_tiles_);
    pool_.run(parts, [&](int part) {
      Runner runner = runner_for(part);
      const Range tiles = share(outer_tiles_, part, parts);
      for (int64_t outer = tiles.begin; outer < tiles.end; ++outer) {
        runner.finish(outer, partial(outer, 0), segments_);
      }
    });
  }

 private:
  ThreadPool& pool_;
  Program program_;
  int64_t outer_tiles_;
  int64_t reduced_tiles_;
  int parts_;
  int64_t segments_ = 1;  // of the reduced tiles, each with a partial result
};

}  // namespace

KernelPointer loop_kernel(const LoopSource& source, ThreadPool& pool) {
  return std::make_unique<LoopKernel>(source, pool);
}

}  // namespace tenon::cpu
