#include "kernels/copies.hpp"

namespace tenon::cuda {
namespace {

constexpr unsigned kCopyBlocks = 1024;
constexpr unsigned kCopyThreads = 256;
constexpr int64_t kCopyGrid = int64_t{kCopyBlocks} * kCopyThreads;

__device__ int64_t original_of(Repetition repetition, int64_t place) {
  return place / repetition.unit % repetition.period * repetition.unit;
}

// Of either sign and between 2^-4 and 2^4, so that even sums of BF16 products round.
__device__ uint32_t random_float_bits(uint64_t key) {
  key = (key + 1) * 0x9E3779B97F4A7C15;
  key = (key ^ (key >> 30)) * 0xBF58476D1CE4E5B9;
  key = (key ^ (key >> 27)) * 0x94D049BB133111EB;
  return (static_cast<uint32_t>(key >> 32) & 0x83FFFFFFU) + (123U << 23);
}

__global__ void fill(Repeated tensor, int operand, Depth depth, bool cancels) {
  for (int64_t i = blockIdx.x * kCopyThreads + threadIdx.x; i < tensor.elements; i += kCopyGrid) {
    const int64_t step = i / depth.stride % depth.length;
    const int64_t partner = depth.length - 1 - step;
    const bool mirrors = cancels && partner < step;
    const int64_t place = mirrors ? i - (step - partner) * depth.stride : i;
    uint32_t bits = random_float_bits(2 * original_of(tensor.repetition, place) + operand);
    if (mirrors && operand == 1) bits ^= 0x80000000U;
    if (cancels && partner == step) bits = 0;
    if (tensor.narrow) {
      static_cast<uint16_t*>(tensor.memory)[i] = static_cast<uint16_t>(bits >> 16);
    } else {
      static_cast<uint32_t*>(tensor.memory)[i] = bits;
    }
  }
}

__global__ void compare(Repeated tensor, int* differs) {
  const auto* narrow = static_cast<const uint16_t*>(tensor.memory);
  const auto* wide = static_cast<const uint32_t*>(tensor.memory);
  for (int64_t i = blockIdx.x * kCopyThreads + threadIdx.x; i < tensor.elements; i += kCopyGrid) {
    const int64_t original = original_of(tensor.repetition, i);
    if (tensor.narrow ? narrow[i] != narrow[original] : wide[i] != wide[original]) *differs = 1;
  }
}

template <class... Parameters>
cudaError_t launch_over_grid(void (*kernel)(Parameters...), Parameters... values) {
  void* arguments[] = {static_cast<void*>(&values)...};
  return cudaLaunchKernel(reinterpret_cast<const void*>(kernel), kCopyBlocks, kCopyThreads,
                          arguments, 0, nullptr);
}

}  // namespace

cudaError_t fill_copies(Repeated tensor, int operand, Depth depth, bool cancels) {
  return launch_over_grid(fill, tensor, operand, depth, cancels);
}

cudaError_t compare_copies(Repeated tensor, int* differs) {
  return launch_over_grid(compare, tensor, differs);
}

}  // namespace tenon::cuda
