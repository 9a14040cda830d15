// A loop, compiled into steps and registers.
#pragma once

#include "loop/schedule.hpp"
#include "tenon/backend.hpp"

namespace tenon::cpu {

struct LoopBuffer {
  tenon_dtype dtype;
  int64_t storage;
};

// A loop with the buffers that it reads and writes.
struct LoopSource {
  const tenon_loop& loop;
  std::vector<LoopBuffer> inputs;
  std::vector<LoopBuffer> outputs;

  static LoopSource of(Node node);
};

struct Program {
  // A reduction that takes several tiles.
  struct Accumulator {
    size_t step;  // in the stage kPerReduced
    decltype(Reduction::merge) merge;
  };

  // Memory of which each tile takes the piece after that of the tile before.
  struct Stream {
    const Access* access;
    int64_t element_bytes;
    int64_t tile_bytes;
    bool contended;          // it is written, and may lie in another core's cache
    int64_t bytes_per_step;  // to fetch ahead, in each step that `fetches`
  };

  static constexpr size_t kMostStreams = 8;  // in a stage

  explicit Program(const LoopSource& source);

  // Whether it sums a few long rows that lie in the caches of the threads that wrote them, such as
  // samples' gradients. Threads then share the rows, not the columns, so that each reads its own.
  bool sums_cached_rows(int threads) const;

  Tiling tiling;
  std::array<std::vector<Step>, kStages> stages;
  std::array<std::vector<Stream>, kStages> streams;
  std::vector<Accumulator> accumulators;
  std::vector<int64_t> homes;     // the offset of each value's register
  int64_t accumulator_bytes = 0;  // their registers come first
  int64_t register_bytes = 0;
  double cycles = 0;       // a rough figure for the whole loop
  double late_cycles = 0;  // of those, after the reduced tiles
};

}  // namespace tenon::cpu
