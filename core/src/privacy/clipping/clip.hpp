// The pass that turns summed gradients into sums of gradients that are clipped for each sample.
//
// 1. terms.hpp finds each parameter's per-sample gradients in its summed one.
// 2. norms.hpp gives their squared norms, [N], which are added up over a group's parameters.
// 3. Sample n gets the weight min(1, max_norm / norm[n]), less a margin for rounding.
// 4. norms.hpp adds up each parameter's gradients with those weights.
//
// With max_norm 1, gradients (3, 4) and (0.3, 0.4) get the weights 0.2 and 1, and sum to
// (0.9, 1.2).
#pragma once

#include "privacy/clipping/separation.hpp"

namespace tenon::clipping {

struct Gradient {
  Value sum;         // over the batch, as `differentiate` gives it
  size_t group = 0;  // from 0, without gaps
  std::string name;  // what its errors start with
};

struct Rule {
  double max_norm = 0;  // of a sample's whole gradient; the groups share its square equally
  tenon_precision precision = TENON_PRECISION_FP32;
  bool form_all = false;
  double gather_cost = 12;     // of a single element, in multiplications
  bool mixed_matmul = false;   // the device's fact
  bool skips_padding = false;  // likewise
  int64_t row_alignment = 1;   // likewise, in bytes
  double scale = 1;            // of the sums
};

struct Clipped {
  Values sums;   // by gradient
  Values norms;  // by group, F32 [N], before clipping
};

// A parameter must have one entry in `gradients`, however many layers use it.
// Only the samples where `counts`, [N], is not zero and whose gradients are finite add anything.
Clipped clip(Separation& separation, const std::vector<Gradient>& gradients, Value counts,
             const Rule& rule);

}  // namespace tenon::clipping
