// The pass that turns summed gradients into sums of gradients that are clipped for each sample.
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
  double gather_cost = 12;  // of a single element, in multiplications
  double scale = 1;         // of the sums
};

struct Clipped {
  Values sums;   // by gradient
  Values norms;  // by group, F32 [N], before clipping
};

// Only the samples where `counts`, [N], is not zero and whose gradients are finite add anything.
Clipped clip(Separation& separation, const std::vector<Gradient>& gradients, Value counts,
             const Rule& rule);

}  // namespace tenon::clipping
