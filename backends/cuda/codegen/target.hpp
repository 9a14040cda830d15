// What generated code needs to know of the GPU.
#pragma once

#include <cstdint>

namespace tenon::cuda {

constexpr int64_t kThreads = 256;      // in a generated block
constexpr int64_t kRowAlignment = 16;  // in bytes, for cuBLAS's fast kernels

struct Target {
  int architecture;  // 80 for an A100
  int64_t multiprocessors;
  int own_architecture = architecture;  // a newer one, if the GPU stands in for another

  // TF32, bf16, and the tensor cores' instructions that the generated kernels use.
  bool has_ampere_instructions() const { return architecture >= 80; }
  // Hopper's instructions, which later GPUs lack.
  bool has_warpgroups() const { return architecture == 90; }
  // Whether gemm.cuh can come near cuBLAS. A B200 and its kin need instructions of their own.
  bool has_large_products() const {
    return has_ampere_instructions() && (architecture < 100 || architecture >= 120);
  }
  // Of a multiprocessor, from compute capability 8.0 on. Each block costs 1 KiB more than it asks.
  int64_t shared_bytes() const {
    return int64_t{architecture == 90 ? 228 : architecture == 80 ? 164 : 100} << 10;
  }
  // The most that a block can ask for. Older GPUs have at least a T4's.
  int64_t block_shared_bytes() const {
    return has_ampere_instructions() ? shared_bytes() - 1024 : int64_t{64} << 10;
  }
};

constexpr int64_t divide_up(int64_t count, int64_t size) { return (count + size - 1) / size; }

}  // namespace tenon::cuda
