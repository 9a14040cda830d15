// Tests a convolution's result, by working some of its elements out again term by term.
#pragma once

#include "kernels/copies.hpp"
#include "tenon/images.hpp"

namespace tenon::cuda {

// A convolution or one of its gradients on the GPU. All is named as in the forward pass.
struct ConvolutionRun {
  struct Tensor {
    const void* memory;
    int64_t dims[4];
  };
  ConvolutionPass pass;
  bool narrow;  // BF16, else F32
  Tensor images;
  Tensor weights;
  Tensor result;
  int64_t stride[2];
  int64_t padding[2];
  int64_t dilation[2];
  int64_t groups;
};

// For operands from `fill_copies`. Sets `*differs`, on the GPU, if one is further off than rounding
// explains. It works on the default stream.
cudaError_t spot_check(const ConvolutionRun& run, int* differs);

}  // namespace tenon::cuda
