// The kernels for a convolution and its gradients.
#pragma once

#include "kernels.hpp"

namespace tenon::cpu {

enum class Pass { kForward, kInputGradient, kWeightGradient, kSampleGradients };

struct Extent {
  int64_t rows;
  int64_t columns;
  int64_t area() const { return rows * columns; }
  bool operator==(const Extent&) const = default;
};

// Sizes are named as in the forward pass, whichever pass it is.
struct Convolution {
  Pass pass;
  int64_t images;
  Extent input;
  int64_t channels;
  int64_t filters;
  Extent kernel;
  Extent stride;
  Extent padding;
  bool data_independent = false;  // as in tenon_task

  Extent padded() const {
    return {input.rows + 2 * padding.rows, input.columns + 2 * padding.columns};
  }
  Extent output() const {
    return {(padded().rows - kernel.rows) / stride.rows + 1,
            (padded().columns - kernel.columns) / stride.columns + 1};
  }
  // In elements.
  int64_t input_size() const { return input.area() * channels; }
  int64_t output_size() const { return output().area() * filters; }
  int64_t patch_size() const { return kernel.area() * channels; }
  int64_t weights_size() const { return filters * patch_size(); }

  double multiply_adds() const {
    return static_cast<double>(images * output().area()) * static_cast<double>(weights_size());
  }
  bool makes_weights() const { return pass >= Pass::kWeightGradient; }
  // How many threads can have images of their own. Each has a weight gradient of its own too, so
  // large ones get fewer.
  int64_t most_parts() const {
    constexpr int64_t kMostPartialElements = int64_t{64} << 20;
    if (pass != Pass::kWeightGradient) return images;
    return std::clamp<int64_t>(kMostPartialElements / weights_size(), 1, images);
  }
};

// Not for kSampleGradients. Null if oneDNN has no fast code for the type.
KernelPointer onednn_convolution(const Convolution& conv, tenon_dtype real, ThreadPool& pool);
// The others are for F32.
KernelPointer direct_convolution(const Convolution& conv, ThreadPool& pool);
// For a 3 x 3 kernel with a stride of 1.
KernelPointer winograd_convolution(const Convolution& conv, ThreadPool& pool);

}  // namespace tenon::cpu
