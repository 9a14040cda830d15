// The memory that kernels work on.
#pragma once

#include <cstddef>

namespace tenon::cpu {

constexpr size_t kHugePageBytes = size_t{2} << 20;

// Aligned to 256 bytes, and readable for a vector past its end. `std::free` releases it.
void* allocate_memory(size_t bytes);

}  // namespace tenon::cpu
