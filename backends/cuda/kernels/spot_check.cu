#include <cub/block/block_reduce.cuh>

#include "kernels/spot_check.hpp"

namespace tenon::cuda {
namespace {

constexpr int kSpotThreads = 256;

using Tensor = ConvolutionRun::Tensor;

struct Place {
  int64_t at[4];
};

__host__ __device__ int64_t elements_of(const Tensor& tensor) {
  return tensor.dims[0] * tensor.dims[1] * tensor.dims[2] * tensor.dims[3];
}

__host__ __device__ const Tensor& output_of(const ConvolutionRun& run) {
  return run.pass == ConvolutionPass::kForward         ? run.result
         : run.pass == ConvolutionPass::kInputGradient ? run.images
                                                       : run.weights;
}

// What the sum for one element of the output runs over.
__host__ __device__ Tensor terms_of(const ConvolutionRun& run) {
  const int64_t* weights = run.weights.dims;
  const int64_t* result = run.result.dims;
  if (run.pass == ConvolutionPass::kForward)
    return {nullptr, {1, weights[1], weights[2], weights[3]}};
  if (run.pass == ConvolutionPass::kWeightGradient)
    return {nullptr, {result[0], result[1], result[2], 1}};
  return {nullptr, {weights[0] / run.groups, weights[1], weights[2], 1}};
}

__device__ Place place_in(const Tensor& tensor, int64_t element) {
  Place place{};
  for (int axis = 3; axis >= 0; --axis) {
    place.at[axis] = element % tensor.dims[axis];
    element /= tensor.dims[axis];
  }
  return place;
}

// Zero outside the tensor.
__device__ float read(const ConvolutionRun& run, const Tensor& tensor, const Place& place) {
  int64_t element = 0;
  for (int axis = 0; axis < 4; ++axis) {
    if (place.at[axis] < 0 || place.at[axis] >= tensor.dims[axis]) return 0;
    element = element * tensor.dims[axis] + place.at[axis];
  }
  if (!run.narrow) return static_cast<const float*>(tensor.memory)[element];
  return __uint_as_float(uint32_t{static_cast<const uint16_t*>(tensor.memory)[element]} << 16);
}

// The pixel that a weight meets for an element of the result.
__device__ Place pixel_of(const ConvolutionRun& run, const Place& result, const Place& weight) {
  const int64_t group = weight.at[0] / (run.weights.dims[0] / run.groups);
  Place pixel{{result.at[0], 0, 0, group * run.weights.dims[3] + weight.at[3]}};
  for (int i = 0; i < 2; ++i) {
    pixel.at[1 + i] =
        result.at[1 + i] * run.stride[i] - run.padding[i] + weight.at[1 + i] * run.dilation[i];
  }
  return pixel;
}

__device__ float term(const ConvolutionRun& run, const Place& output, Place own) {
  if (run.pass == ConvolutionPass::kForward) {
    own.at[0] = output.at[3];
    return read(run, run.images, pixel_of(run, output, own)) * read(run, run.weights, own);
  }
  if (run.pass == ConvolutionPass::kWeightGradient) {
    own.at[3] = output.at[0];
    return read(run, run.images, pixel_of(run, own, output)) * read(run, run.result, own);
  }
  own.at[0] += output.at[3] / run.weights.dims[3] * (run.weights.dims[0] / run.groups);
  own.at[3] = output.at[3] % run.weights.dims[3];
  Place result{{output.at[0], 0, 0, own.at[0]}};
  for (int i = 0; i < 2; ++i) {
    const int64_t start = output.at[1 + i] + run.padding[i] - own.at[1 + i] * run.dilation[i];
    if (start % run.stride[i] != 0) return 0;
    result.at[1 + i] = start / run.stride[i];
  }
  return read(run, run.result, result) * read(run, run.weights, own);
}

// A block takes an element. Multiples of a large prime scatter them, back from the last.
__global__ void check_elements(ConvolutionRun run, int* differs) {
  constexpr int64_t kLeap = 1'000'000'007;
  // Of the terms' root sum of squares, and loose enough for a transform at BF16. A term is
  // about 30.
  constexpr float kTolerance = 0.125F;
  const Tensor& output = output_of(run);
  const Place place =
      place_in(output, elements_of(output) - 1 - blockIdx.x * kLeap % elements_of(output));
  const Tensor terms = terms_of(run);
  float2 sums{};
  for (int64_t i = threadIdx.x; i < elements_of(terms); i += kSpotThreads) {
    const float product = term(run, place, place_in(terms, i));
    sums = {sums.x + product, sums.y + product * product};
  }
  using Reduce = cub::BlockReduce<float2, kSpotThreads>;
  __shared__ Reduce::TempStorage storage;
  sums =
      Reduce(storage).Reduce(sums, [](float2 a, float2 b) { return float2{a.x + b.x, a.y + b.y}; });
  if (threadIdx.x > 0) return;
  if (!(fabsf(read(run, output, place) - sums.x) <= kTolerance * sqrtf(sums.y) + 1)) *differs = 1;
}

}  // namespace

cudaError_t spot_check(const ConvolutionRun& run, int* differs) {
  constexpr int64_t kTermsInAll = int64_t{1} << 24;
  const int64_t spots = std::clamp<int64_t>(kTermsInAll / elements_of(terms_of(run)), 64, 8192);
  ConvolutionRun copy = run;
  void* arguments[] = {&copy, static_cast<void*>(&differs)};
  return cudaLaunchKernel(reinterpret_cast<const void*>(check_elements), spots, kSpotThreads,
                          arguments, 0, nullptr);
}

}  // namespace tenon::cuda
