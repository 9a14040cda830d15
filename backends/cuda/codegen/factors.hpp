// Matrix products and convolutions, each as the product of two factors that are read in place.
#pragma once

#include <array>

#include "codegen/part.hpp"

namespace tenon::cuda {

inline bool is_matmul(Node node) { return node.op() == "tenon.matmul"; }
bool is_product(Node node);

// In multiplications. Up to here a convolution is a small product's work.
constexpr int64_t kSmallConvolution = 1 << 28;

// `batch` results of `m` x `n` sums, each with `k` terms.
struct Product {
  explicit Product(Node node);
  int64_t multiplications() const { return batch * m * n * k; }
  // One block's share: some of the matrices, or some rows of the only one.
  Product in(const Slice& slice) const {
    Product own = *this;
    int64_t& divided = batch > 1 ? own.batch : own.m;
    divided = slice.of(divided);
    return own;
  }

  int64_t batch = 1;
  int64_t m;
  int64_t n;
  int64_t k;
};

struct Factor {
  bool depth_is_contiguous;
  int64_t run;  // elements that lie side by side, from every multiple of this
  // Statements that return `kWidth` elements, from `matrix`, `row` and `k`.
  std::string reading;
};

// The factor with the result's rows, then the one with its columns.
std::array<Factor, 2> factors_of(Node node, Arguments& arguments);

// The `Slide` and the `Windows` of device_code/windows.cuh.
std::string slide_type(int64_t pixels, int64_t windows, int64_t taps, int64_t stride,
                       int64_t padding);
std::string windows_type(Node node, const Shape& images, const Shape& results, const Shape& weight);

}  // namespace tenon::cuda
