#include "device.hpp"

#include <cstdlib>
#include <cstring>

#include "loop/program.hpp"
#include "machine.hpp"
#include "memory.hpp"

namespace tenon::cpu {
namespace {

KernelMaker maker_for(std::string_view op) {
  if (op == "tenon.recurrent" || op == "tenon.recurrent_gradient") return recurrent_kernel;
  if (op == "tenon.attention" || op == "tenon.attention_gradient") return attention_kernel;
  if (op == "tenon.matmul") return matmul_kernel;
  if (op == "tenon.merge_rows") return merge_rows_kernel;
  if (op == "tenon.scatter_add") return scatter_add_kernel;
  if (op == "tenon.segment_sums") return segment_sums_kernel;
  if (op == "tenon.top_k" || op == "tenon.top_products" || op == "tenon.largest_product") {
    return search_kernel;
  }
  return is_convolution(op) ? convolution_kernel : nullptr;
}

}  // namespace

// A tile then holds every point of the reduced axes.
int64_t CpuDevice::max_fused_reduction() { return 1024; }

uint64_t CpuDevice::free_bytes() {
  // `allocate` may spend a huge page on padding, and another on alignment.
  const uint64_t bytes = Machine().free_bytes();
  return bytes - std::min<uint64_t>(bytes, 2 * kHugePageBytes);
}

void* CpuDevice::allocate(size_t bytes) { return allocate_memory(bytes); }

void CpuDevice::deallocate(void* memory) noexcept { std::free(memory); }

void CpuDevice::upload(void* memory, const void* from, size_t bytes) {
  std::memcpy(memory, from, bytes);
}

void CpuDevice::download(void* to, const void* memory, size_t bytes) {
  std::memcpy(to, memory, bytes);
}

bool CpuDevice::supports(Node node, tenon_precision /*precision*/) {
  return loop_of(node) != nullptr || node.op() == "tenon.secure_discrete" ||
         (maker_for(node.op()) != nullptr && is_real(node.output().dtype()));
}

void CpuDevice::claim(Plan plan, tenon_precision /*precision*/) {
  if (pool_.size() > 1) regions_ = claim_regions(plan, pool_.size());
}

KernelPointer CpuDevice::prepare(const Task& task) {
  const ComputeMode mode;
  const Node node = task.nodes.front();
  if (task.nodes.size() > 1)
    return region_kernel(regions_.at(node.get()), task.data_independent, pool_);
  if (loop_of(node) != nullptr) return loop_kernel(LoopSource::of(node), pool_);

  const KernelMaker make = maker_for(node.op());
  const tenon_dtype real = node.output().dtype();
  const auto agrees = [&](Value input) { return !is_real(input.dtype()) || input.dtype() == real; };
  KernelPointer kernel =
      std::ranges::all_of(node.inputs(), agrees) ? make(task, real, pool_) : nullptr;
  return kernel ? std::move(kernel) : widened_kernel(task, make, pool_);
}

}  // namespace tenon::cpu
