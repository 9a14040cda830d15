// One thread's matrix product in F32 that skips the zeros of its left operand. Most pixels of a
// drawing are zero, and so are many of a ReLU's results and gradients.
#pragma once

#include <cstddef>
#include <cstdint>

namespace tenon::cpu {

// Element (i, j) is data[i * stride + j] or, if transposed, data[j * stride + i].
struct Matrix {
  const float* data;
  int64_t stride;
  bool is_transposed;

  Matrix from(int64_t i, int64_t j) const {
    return {data + (is_transposed ? j * stride + i : i * stride + j), stride, is_transposed};
  }
  Matrix transposed() const { return {data, stride, !is_transposed}; }
};

struct SparseProduct {
  int64_t rows;
  int64_t depth;
  int64_t columns;
  Matrix a;
  Matrix b;
  float* c;
  int64_t c_stride;
};

size_t sparse_scratch_bytes(int64_t rows);

// Zero times infinity counts as zero. May read a vector past the end of either operand.
void multiply_sparse(const SparseProduct& product, std::byte* scratch);

// The share of the elements that are not zero, judged from a few hundred of them.
double sampled_density(Matrix matrix, int64_t rows, int64_t columns);

}  // namespace tenon::cpu
