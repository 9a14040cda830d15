// From a lane's products to the bounds of their scores.
#pragma once

#include "search/products.cuh"

namespace tenon::cuda {

// A tensor core cuts each term of a sum to 24 bits of the largest.
__device__ inline float error_of(const Rounded::View& queries, const Rounded::View& base,
                                 int64_t position) {
  const float summing = 1.25F * 0x1p-23F * kSlabColumns * static_cast<float>(base.slabs);
  return bounds::error_of(queries.terms[position].length, queries.residuals[position],
                          *base.largest_residual + summing);
}

// Turns a lane's products into lower bounds.
class Bounder {
 public:
  __device__ Bounder(const Products& job, int position) {
    for (int half = 0; half < 2; ++half) {
      scales_[half] =
          job.queries.terms[position + 8 * half].length / (kDirectionLength * kDirectionLength);
      errors_[half] = error_of(job.queries, job.base, position + 8 * half);
    }
  }

  // Of the tile's eight columns from 8 * group on. `terms` are those of the lane's first column.
  __device__ void bound(const bounds::Terms* terms, int group, Fragment& sums) const {
    const float4 both = __ldg(reinterpret_cast<const float4*>(terms + 8 * group));
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      float& sum = sums[4 * group + i];
      sum =
          bounds::lower(sum, scales_[i / 2], errors_[i / 2],
                        i % 2 == 0 ? bounds::Terms{both.x, both.y} : bounds::Terms{both.z, both.w});
    }
  }
  __device__ float scale(int half) const { return scales_[half]; }
  __device__ bool is_far(int half) const {
    return scales_[half] > bounds::kFarQuery / (kDirectionLength * kDirectionLength);
  }
  __device__ float error(int half) const { return errors_[half]; }

 private:
  float scales_[2];
  float errors_[2];
};

__device__ inline const bounds::Terms* lane_terms(const Products& job, int tile) {
  return job.base.terms + int64_t{tile} * kBaseTile + column_of(0);
}

}  // namespace tenon::cuda
