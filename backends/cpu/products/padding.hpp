// A sequence's padding reaches a product as rows of zeros. These find them, so that they are
// skipped.
#pragma once

#include <optional>

#include "products/matmul.hpp"
#include "products/sparse.hpp"

namespace tenon::cpu {

// The axis whose indices may be padding: kRows in x w, kSteps in a weight's gradient x' dy. None if
// the product is too small to repay the search, or if skipping could tie one sample to another.
std::optional<Matmul::Axis> padded_axis(const Matmul& matmul);

bool is_zero(const float* values, int64_t count);

// Whether that step adds nothing to [rows, columns], since it has only zeros in both operands. The
// first must be transposed and the second not.
bool is_empty_step(Matrix a, Matrix b, int64_t step, int64_t rows, int64_t columns);

// Less padding does not make up for leaving a quicker kernel.
constexpr bool is_much_padding(int64_t padding, int64_t all) { return 8 * padding >= all; }

// In F32. Each run takes `dense`, unless a sample of the operands shows much padding.
KernelPointer unless_padded(KernelPointer dense, const Matmul& matmul, ThreadPool& pool);

}  // namespace tenon::cpu
