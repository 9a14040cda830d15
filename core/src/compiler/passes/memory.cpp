#include "compiler/passes/memory.hpp"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <functional>
#include <numeric>
#include <span>
#include <utility>

namespace tenon {

namespace {

struct ByteRange {
  size_t start;
  size_t end;
};
// In order. Those that touch are joined.
using ByteRanges = std::vector<ByteRange>;

void add_range(ByteRanges& ranges, ByteRange added) {
  const auto first = std::ranges::lower_bound(ranges, added.start, {}, &ByteRange::end);
  auto last = first;
  for (; last != ranges.end() && last->start <= added.end; ++last) {
    added = {std::min(added.start, last->start), std::max(added.end, last->end)};
  }
  if (first == last) {
    ranges.insert(first, added);
  } else {
    *first = added;
    ranges.erase(first + 1, last);
  }
}

// The lowest offset at which `bytes` meet none of the ranges.
size_t first_gap(std::vector<std::span<const ByteRange>> used, size_t bytes) {
  size_t offset = 0;
  for (size_t before = SIZE_MAX; std::exchange(before, offset) != offset;) {
    for (auto& ranges : used) {
      while (!ranges.empty() && ranges.front().start < offset + bytes) {
        offset = std::max(offset, ranges.front().end);
        ranges = {std::ranges::upper_bound(ranges, offset, {}, &ByteRange::end), ranges.end()};
      }
    }
    std::erase_if(used, [](const auto& ranges) { return ranges.empty(); });
  }
  return offset;
}

// The bytes in use, in segment trees over the tasks. Another buffer lives together with this one if
// it spans this one's first task, or starts during its life.
//
// Under a single root, a deep model's long-lived buffers would be scattered over many nodes, and a
// search would hop over them one by one. Each of several roots has them joined in a few ranges.
class Occupancy {
 public:
  explicit Occupancy(size_t tasks)
      : leaves_(std::bit_ceil(tasks)),
        roots_(size_t{1} << std::bit_width(leaves_ / 4) / 2),
        spanning_(2 * leaves_),
        starting_(2 * leaves_) {}

  // Takes the lowest gap that is free for all of the buffer's life, and gives its offset.
  size_t take(const Lifetime& buffer) {
    std::vector<std::span<const ByteRange>> used;
    each_within(buffer, [&](size_t node) { used.emplace_back(starting_[node]); });
    each_above(buffer.first_task, [&](size_t node) { used.emplace_back(spanning_[node]); });
    const size_t offset = first_gap(std::move(used), buffer.bytes);
    const ByteRange taken{offset, offset + aligned(buffer.bytes)};
    each_above(buffer.first_task, [&](size_t node) { add_range(starting_[node], taken); });
    each_within(buffer, [&](size_t node) {
      add_range(spanning_[node], taken);
      if (node < 2 * roots_) add_range(starting_[node], taken);
    });
    return offset;
  }

 private:
  void each_above(size_t task, const auto& visit) const {
    for (size_t node = leaves_ + task; node >= roots_; node /= 2) visit(node);
  }
  // The fewest nodes that make up its life.
  void each_within(const Lifetime& buffer, const auto& visit) const {
    size_t first = leaves_ + buffer.first_task;
    size_t end = leaves_ + buffer.last_task + 1;
    for (; first < end && first >= 2 * roots_; first /= 2, end /= 2) {
      if (first % 2 == 1) visit(first++);
      if (end % 2 == 1) visit(--end);
    }
    while (first < end) visit(first++);
  }

  size_t leaves_;
  size_t roots_;
  std::vector<ByteRanges> spanning_;  // by node
  std::vector<ByteRanges> starting_;  // a root has those that span it too
};

size_t count_tasks(const std::vector<Lifetime>& buffers) {
  size_t count = 0;
  for (const Lifetime& buffer : buffers) count = std::max(count, buffer.last_task + 1);
  return count;
}

// In the order of `priority`, each into the lowest gap that holds it.
ArenaLayout pack(const std::vector<Lifetime>& buffers,
                 const std::function<size_t(const Lifetime&)>& priority) {
  std::vector<size_t> order;
  for (size_t i = 0; i < buffers.size(); ++i) {
    if (buffers[i].bytes > 0) order.push_back(i);
  }
  std::ranges::stable_sort(order, std::greater<>(), [&](size_t i) {
    return std::pair(priority(buffers[i]), buffers[i].bytes);
  });

  ArenaLayout layout{std::vector<size_t>(buffers.size()), 0};
  Occupancy occupancy(count_tasks(buffers));
  for (const size_t index : order) {
    layout.offsets[index] = occupancy.take(buffers[index]);
    layout.bytes = std::max(layout.bytes, layout.offsets[index] + aligned(buffers[index].bytes));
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
  std::vector<size_t> alive(count_tasks(buffers) + 1);  // bytes, by task; at first, their changes
  for (const Lifetime& buffer : buffers) {
    alive[buffer.first_task] += buffer.bytes;
    alive[buffer.last_task + 1] -= buffer.bytes;
  }
  std::partial_sum(alive.begin(), alive.end(), alive.begin());
  alive.pop_back();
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
