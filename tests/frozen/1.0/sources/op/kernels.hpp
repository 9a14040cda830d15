// The arithmetic that the CPU's and the GPU's kernels share.
#pragma once

#include <cmath>
#include <cstdint>

#ifdef __CUDACC__
#define MISH_ANYWHERE __host__ __device__
#else
#define MISH_ANYWHERE
#endif

// Beyond this, the gate is 1 to the last bit.
constexpr float kSaturated = 20;

struct Operands {
  const float* x;
  const float* dy;  // null in the forward pass
  float* result;
  int64_t count;
};

MISH_ANYWHERE inline void compute_element(const Operands& on, int64_t i) {
  const float x = on.x[i];
  const float e = expf(fminf(x, kSaturated));
  const float n = e * (e + 2);
  const float gate = n / (n + 2);  // tanh(log(1 + e))
  const float slope = 4 * e * (e + 1) / (n + 2) / (n + 2);
  on.result[i] = on.dy == nullptr ? x * gate : on.dy[i] * (gate + fminf(x, kSaturated) * slope);
}

// Both give null, or CUDA's message.
const char* load_cuda_kernel();
const char* launch_cuda_kernel(const Operands& on, void* stream);
