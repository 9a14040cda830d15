// Packs buffers into one arena, so that two share bytes only if they are never alive together.
//
// A buffer lives from the task that writes it to the last that reads it. One after another, each
// takes the lowest offset that is free for all that time (first fit). Several orders are tried,
// such as the largest first, and the smallest arena wins. For y = f(x), z = g(y), w = h(z):
//
//   buffer  bytes  tasks   offset
//   y       1024   0 to 1  0
//   z        512   1 to 2  1024    task 1 needs y too
//   w        256   2 to 3  0       y is dead by then, so the arena has 1536 bytes
#pragma once

#include <cstddef>
#include <vector>

namespace tenon {

constexpr size_t kBufferAlignment = 256;

constexpr size_t aligned(size_t bytes) {
  return (bytes + kBufferAlignment - 1) / kBufferAlignment * kBufferAlignment;
}

struct Lifetime {
  size_t bytes = 0;
  size_t first_task = 0;
  size_t last_task = 0;
};

struct ArenaLayout {
  std::vector<size_t> offsets;
  size_t bytes = 0;
};

ArenaLayout pack_arena(const std::vector<Lifetime>& buffers);
// For a device that runs tasks side by side, which reused memory would chain together. Where it
// costs next to no room, a buffer's bytes stay unused for some tasks after its last.
ArenaLayout pack_arena_loosely(const std::vector<Lifetime>& buffers);

}  // namespace tenon
