// Ways to divide a node's work so that each thread knows which elements it touches.
#pragma once

#include <functional>
#include <optional>

#include "kernels.hpp"

namespace tenon::cpu {

// A tensor seen as [any, count, inner], of which each thread has a range of the middle axis.
struct Cut {
  int64_t count;
  int64_t inner;
  bool operator==(const Cut&) const = default;
};

// That one of a node's buffers, which are its inputs and then its outputs, be cut so.
struct Wish {
  size_t buffer;
  Cut cut;
};

struct Split {
  int64_t count = 1;  // of the indices that threads share. With 1, a single thread does it all
  int64_t unit = 1;   // they should get multiples of this many
  // The cut of each buffer. 0 where a thread may touch any element.
  std::vector<int64_t> inners;
  double cycles = 0;    // of the whole node
  bool sums = false;    // each thread makes a whole result, and these are added up
  bool shifts = false;  // the kernel takes the addresses of its own part of each cut buffer
  // The kernel for some of the indices.
  std::function<KernelPointer(Range, bool data_independent, ThreadPool&)> make;
  // Whether kernels for these two numbers of indices sum in the same order. Null if all do.
  std::function<bool(int64_t, int64_t)> sums_alike{};

  // Whether no thread has much more than its share.
  bool keeps_busy(int threads) const {
    const int64_t most = std::min(count, divide_up(divide_up(count, unit), threads) * unit);
    const double longest = cycles * static_cast<double>(most) / static_cast<double>(count);
    return longest <= 1.3 * cycles / threads + kCyclesPerPart;
  }
};

// Each gives the splits that are about as quick as the node's own kernel, the best one first.
std::vector<Split> loop_splits(Node node, const std::vector<Wish>& wishes, int threads);
std::vector<Split> matmul_splits(Node node, int threads);
std::vector<Split> convolution_splits(Node node, int threads);

std::vector<Value> buffers_of(Node node);

}  // namespace tenon::cpu
