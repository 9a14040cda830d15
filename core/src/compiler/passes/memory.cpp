#include "compiler/passes/memory.hpp"

#include <algorithm>
#include <functional>
#include <map>
#include <numeric>

namespace tenon {

namespace {

// In the order of `priority`, each into the lowest gap that holds it.
ArenaLayout pack(const std::vector<Lifetime>& buffers,
                 const std::function<size_t(const Lifetime&)>& priority) {
  std::vector<size_t> order(buffers.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater<>(), [&](size_t i) {
    return std::pair(priority(buffers[i]), buffers[i].bytes);
  });

  ArenaLayout layout{std::vector<size_t>(buffers.size()), 0};
  std::multimap<size_t, const Lifetime*> placed;  // by offset
  for (const size_t index : order) {
    const Lifetime& buffer = buffers[index];
    size_t offset = 0;
    for (const auto& [start, other] : placed) {
      if (start >= offset + buffer.bytes) break;
      if (other->first_task <= buffer.last_task && buffer.first_task <= other->last_task) {
        offset = std::max(offset, start + aligned(other->bytes));
      }
    }
    layout.offsets[index] = offset;
    layout.bytes = std::max(layout.bytes, offset + aligned(buffer.bytes));
    placed.emplace(offset, &buffer);
  }
  return layout;
}

}  // namespace

// No one order always leaves the fewest gaps.
ArenaLayout pack_arena(const std::vector<Lifetime>& buffers) {
  const auto lives = [](const Lifetime& buffer) {
    return buffer.last_task - buffer.first_task + 1;
  };
  return std::ranges::min(
      {pack(buffers, &Lifetime::bytes), pack(buffers, &Lifetime::last_task), pack(buffers, lives),
       pack(buffers, [&](const Lifetime& buffer) { return buffer.bytes * lives(buffer); })},
      {}, &ArenaLayout::bytes);
}

ArenaLayout pack_arena_loosely(const std::vector<Lifetime>& buffers) {
  constexpr size_t kLongestRest = 6;
  ArenaLayout tight = pack_arena(buffers);
  std::vector<size_t> alive;  // bytes, by task
  for (const Lifetime& buffer : buffers) {
    alive.resize(std::max(alive.size(), buffer.last_task + 1));
    for (size_t task = buffer.first_task; task <= buffer.last_task; ++task) {
      alive[task] += buffer.bytes;
    }
  }
  // A fifth is left for gaps.
  const size_t room = tight.bytes / 5 * 4;
  std::vector<Lifetime> longer = buffers;
  for (Lifetime& buffer : longer) {
    const size_t end = std::min(alive.size(), buffer.last_task + 1 + kLongestRest);
    while (buffer.last_task + 1 < end && alive[buffer.last_task + 1] + buffer.bytes <= room) {
      alive[++buffer.last_task] += buffer.bytes;
    }
  }
  ArenaLayout loose = pack_arena(longer);
  return loose.bytes <= tight.bytes + tight.bytes / 32 ? loose : tight;
}

}  // namespace tenon
