// Tries kernels for one node on memory of their own.
#pragma once

#include <array>
#include <functional>

#include "kernels/copies.hpp"
#include "runtime/errors.hpp"
#include "tenon/backend.hpp"

namespace tenon::cuda {

// Where the samples of a product lie.
struct Placement {
  std::array<Repetition, 3> repetitions;  // of the operands and the result, if all samples are one
  std::array<Depth, 2> depths;
};

class Trial {
 public:
  // Fails with TENON_ERROR_MEMORY if the GPU has no room.
  Trial(Node node, size_t workspace_bytes);

  // The least of a few runs.
  float milliseconds(Kernel& kernel) const;
  // Whether copies of one made-up sample all get the same bits.
  bool keeps_copies_equal(Kernel& kernel, const Placement& placement) const;
  // Whether a convolution's kernel gives the right result for random operands.
  bool convolves_rightly(Kernel& kernel) const;

 private:
  void* add(size_t bytes);
  void run(Kernel& kernel) const;
  // Whether `work` leaves `differs_` at zero.
  bool finds_no_difference(const std::function<void()>& work) const;

  Node node_;
  std::vector<Owned<void*, cudaFree>> memory_;
  std::vector<void*> buffers_;
  void* workspace_;
  int* differs_;
};

}  // namespace tenon::cuda
