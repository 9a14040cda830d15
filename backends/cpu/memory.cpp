#include "memory.hpp"

#include <sys/mman.h>

#include <cstdlib>

#include "loop/step.hpp"
#include "tenon/base.hpp"
#include "thread_pool.hpp"

namespace tenon::cpu {

void* allocate_memory(size_t bytes) {
  const bool huge = bytes >= kHugePageBytes / 2;
  const size_t alignment = huge ? kHugePageBytes : 256;
  const size_t padded = round_up(bytes + kVectorBytes, alignment);
  void* memory = std::aligned_alloc(alignment, padded);
  if (memory == nullptr) fail(TENON_ERROR_MEMORY, "cannot allocate ", bytes, " bytes of memory");
  if (huge) madvise(memory, padded, MADV_HUGEPAGE);
  return memory;
}

}  // namespace tenon::cpu
