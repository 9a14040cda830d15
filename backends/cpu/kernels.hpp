// The backend's kernels.
#pragma once

#include "tenon/backend.hpp"
#include "thread_pool.hpp"
#include "workspace.hpp"

namespace tenon::cpu {

struct LoopSource;
using KernelPointer = std::unique_ptr<Kernel>;

KernelPointer loop_kernel(const LoopSource& source, ThreadPool& pool);

// These have two inputs and one output, and take every real buffer to be of type `real`. They give
// null if this processor has no fast code for that type, which is never so for F32.
using KernelMaker = KernelPointer (*)(const Task& task, tenon_dtype real, ThreadPool& pool);
KernelPointer matmul_kernel(const Task& task, tenon_dtype real, ThreadPool& pool);
KernelPointer convolution_kernel(const Task& task, tenon_dtype real, ThreadPool& pool);
KernelPointer merge_rows_kernel(const Task& task, tenon_dtype real, ThreadPool& pool);
KernelPointer scatter_add_kernel(const Task& task, tenon_dtype real, ThreadPool& pool);

// Whether the op is a convolution or one of its gradients.
bool is_convolution(std::string_view op);

// For both recurrent ops, which are always F32.
KernelPointer recurrent_kernel(const Task& task, tenon_dtype real, ThreadPool& pool);

// For both attention ops, in F32.
KernelPointer attention_kernel(const Task& task, tenon_dtype real, ThreadPool& pool);

// Always F32 too. The first is for top_k, top_products and largest_product.
KernelPointer search_kernel(const Task& task, tenon_dtype real, ThreadPool& pool);
KernelPointer segment_sums_kernel(const Task& task, tenon_dtype real, ThreadPool& pool);

// Runs the F32 kernel on copies of the node's BF16 buffers.
KernelPointer widened_kernel(const Task& task, KernelMaker make, ThreadPool& pool);
// Likewise, where `wide` takes only so many rows of the first input and of the output at a time.
KernelPointer widened_kernel(Node node, KernelPointer wide, int64_t rows, ThreadPool& pool);

}  // namespace tenon::cpu
