// Work on a model's tensors, a few at a time. More threads would only wait for the memory.
#pragma once

#include <atomic>
#include <functional>
#include <future>
#include <vector>

#include "tenon/allowance.hpp"

namespace tenon {

constexpr size_t kMostTensorsAtOnce = 8;

// Calls work(i) for each i below `count`, and throws what one of the calls threw.
inline void for_each_in_parallel(size_t count, const std::function<void(size_t)>& work) {
  std::atomic<size_t> next = 0;
  const auto take_turns = [&] {
    for (size_t i = next++; i < count; i = next++) work(i);
  };
  static const size_t kAllowed = allowed_threads();
  std::vector<std::future<void>> others;
  while (others.size() + 1 < std::min({count, kAllowed, kMostTensorsAtOnce})) {
    others.push_back(std::async(std::launch::async, take_turns));
  }
  take_turns();
  for (std::future<void>& other : others) other.get();
}

}  // namespace tenon
