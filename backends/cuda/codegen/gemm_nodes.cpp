#include "codegen/gemm_nodes.hpp"

#include <cstdlib>

#include "codegen/filters.hpp"
#include "codegen/gemm_plan.hpp"

namespace tenon::cuda {
namespace {

// cuDNN is quicker with other numbers of filters, and with what is only a matrix product.
bool beats_library(Node weight_gradient) {
  const Patches patches = patches_of(weight_gradient);
  const Product product(weight_gradient);
  return product.multiplications() > kSmallConvolution && product.m >= GemmPlan::kRows &&
         product.m <= 2 * GemmPlan::kRows &&
         (patches.kernel != Shape{1, 1} || patches.stride != Shape{1, 1});
}

// Hopper's copy engine gathers 64 channels at a time, and a copy must not reach the next set's
// images.
bool can_copy_patches(Node node) {
  constexpr int64_t kFewestRows = 16;
  const Product product(node);
  return node.input(0).dim(3) % 64 == 0 && (product.batch == 1 || product.k % kFewestRows == 0) &&
         product.batch * product.k < INT32_MAX && patches_of(node).can_be_copied();
}

bool can_run(Node node, const Target& target) {
  if (is_matmul(node)) return target.has_large_products();
  if (!target.has_warpgroups()) return false;
  if (!multiplies_patches(node)) return can_copy_window_rows(node);
  return can_copy_patches(node) && (is_filter_gradients(node) || beats_library(node));
}

}  // namespace

bool multiplies_patches(Node node) {
  return is_filter_gradients(node) || node.op() == "tenon.conv2d_weight_gradient";
}

Patches patches_of(Node node) {
  const Shape weights = node.attrs().ints("shape");
  return {node.input(0).shape(),
          {weights[1], weights[2]},
          node.attrs().ints("stride"),
          node.attrs().ints("padding")};
}

Shape columns_read(Node node, Value operand) {
  return node.attrs().has("columns") ? node.attrs().ints("columns") : Shape{0, operand.dim(-1)};
}

bool is_gemm(Node node, const Setting& setting) {
  // Smaller products gain more from sharing a launch.
  constexpr int64_t kLeastMultiplications = 1 << 27;
  constexpr int64_t kLongestSide = 1 << 29;
  if (!can_run(node, setting.target) || std::getenv("TENON_CUDA_LIBRARIES") != nullptr)
    return false;
  const Product product(node);
  const bool takes_tf32 = setting.precision == TENON_PRECISION_TF32 &&
                          node.op() == "tenon.conv2d" &&
                          product.multiplications() > kSmallConvolution;
  if (node.input(0).dtype() != (takes_tf32 ? TENON_F32 : TENON_BF16)) return false;
  const auto is_aligned = [&](Value matrix) {
    const Shape read = columns_read(node, matrix);
    return matrix.dim(-1) % 8 == 0 && read[0] % 8 == 0 && read[1] % 8 == 0;
  };
  return is_aligned(node.input(0)) && is_aligned(node.input(1)) && is_aligned(node.output()) &&
         product.multiplications() >= kLeastMultiplications &&
         std::max({product.m, product.n, product.k, node.output().elements() / GemmPlan::kRows}) <
             kLongestSide;
}

}  // namespace tenon::cuda
