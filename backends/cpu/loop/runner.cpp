#include "loop/runner.hpp"

#include <algorithm>

namespace tenon::cpu {

size_t Runner::scratch_bytes(const Program& program) {
  return program.register_bytes + program.homes.size() * sizeof(void*) + kVectorBytes;
}

Runner::Runner(const Program& program, std::byte* scratch, void* const* buffers)
    : program_(program),
      tiling_(program.tiling),
      frame_{reinterpret_cast<void**>(scratch + program.register_bytes), scratch, buffers} {
  for (size_t i = 0; i < program.homes.size(); ++i) frame_.values[i] = scratch + program.homes[i];
  run_stage(kOnce);
}

// A step that only computes leaves the memory idle, so it first asks for a part of the next tile.
void Runner::run_stage(Stage stage) {
  const std::vector<Program::Stream>& streams = program_.streams[stage];
  const size_t count = streams.size();
  std::array<const std::byte*, Program::kMostStreams> next{};
  for (size_t i = 0; i < count; ++i) {
    const Access& access = *streams[i].access;
    next[i] = static_cast<const std::byte*>(frame_.buffers[access.buffer]) +
              access.position(frame_) * streams[i].element_bytes + streams[i].tile_bytes;
  }
  for (const Step& step : program_.stages[stage]) {
    for (size_t i = 0; i < count && step.fetches; ++i) {
      const std::byte* end = next[i] + streams[i].bytes_per_step;
      for (; next[i] < end; next[i] += kVectorBytes) {
        if (streams[i].contended) {
          prefetch_to_write(next[i]);
        } else {
          prefetch(next[i]);
        }
      }
    }
    step.run(step, frame_);
  }
}

void Runner::enter_outer() {
  frame_.variant = tiling_.variant_at(frame_.origin) & kShortOuter;
  run_stage(kPerOuter);
}

void Runner::run_reduced(Range reduced) {
  tiling_.seek(frame_.origin, tiling_.reduced(), reduced.begin);
  for (int64_t tile = reduced.begin; tile < reduced.end; ++tile) {
    frame_.variant = tiling_.variant_at(frame_.origin);
    frame_.continues = tile != reduced.begin;
    frame_.reduced_place = tiling_.reduced_place(frame_.origin);
    run_stage(kPerReduced);
    tiling_.advance(frame_.origin, tiling_.reduced());
  }
}

void Runner::run(Range outer) {
  const int64_t reduced_tiles = tiling_.tiles(tiling_.reduced());
  tiling_.seek(frame_.origin, ~tiling_.reduced(), outer.begin);
  for (int64_t tile = outer.begin; tile < outer.end; ++tile) {
    enter_outer();
    if (reduced_tiles > 1) {
      run_reduced({0, reduced_tiles});
      run_stage(kAfterReduced);
    }
    tiling_.advance(frame_.origin, ~tiling_.reduced());
  }
}

void Runner::reduce(int64_t outer, Range reduced, std::byte* partial) {
  tiling_.seek(frame_.origin, ~tiling_.reduced(), outer);
  enter_outer();
  run_reduced(reduced);
  std::copy_n(frame_.registers, program_.accumulator_bytes, partial);
}

void Runner::finish(int64_t outer, const std::byte* partials, int64_t count) {
  tiling_.seek(frame_.origin, ~tiling_.reduced(), outer);
  enter_outer();
  std::copy_n(partials, program_.accumulator_bytes, frame_.registers);
  for (int64_t i = 1; i < count; ++i) {
    const std::byte* partial = partials + i * program_.accumulator_bytes;
    for (const auto& [number, merge] : program_.accumulators) {
      const Step& step = program_.stages[kPerReduced][number];
      merge(step, frame_.registers + step.home, partial + step.home);
    }
  }
  run_stage(kAfterReduced);
}

}  // namespace tenon::cpu
