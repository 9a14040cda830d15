// Made-up operands whose samples are all copies of one, and a test that the results are too.
#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>

namespace tenon::cuda {

// Elements are equal if they agree in `place / unit % period`.
struct Repetition {
  int64_t unit;
  int64_t period;
};

// A dense tensor of F32 or BF16 on the GPU.
struct Repeated {
  void* memory;
  int64_t elements;
  bool narrow;
  Repetition repetition;
};

// The axis along which a product sums.
struct Depth {
  int64_t length;
  int64_t stride;
};

// Fills operand 0 or 1 of a product with random numbers, on the default stream. With `cancels`,
// each term of a sum has its negative there too, so that the result is nothing but rounding error.
cudaError_t fill_copies(Repeated tensor, int operand, Depth depth, bool cancels);
// Sets `*differs`, on the GPU, if elements that should be equal differ in a bit.
cudaError_t compare_copies(Repeated tensor, int* differs);

}  // namespace tenon::cuda
