// The table of op cases that every backend must pass.
#pragma once

#include <map>

#include "check/tensor.hpp"

namespace tenon::conformance {

// How to fill an input.
struct Input {
  Shape shape;
  double low = -1;
  double high = 1;
  tenon_dtype dtype = TENON_F32;
  bool whole = false;            // only whole numbers, which also makes ties
  std::vector<double> listed{};  // if not empty, these very values

  Tensor make(uint64_t seed) const;
};

enum class Check : uint8_t {
  kAll,
  kExact,  // sums of whole numbers that f32 holds exactly, so a single lost term shows
  kForwardOnly,
};

struct Case {
  std::string op;  // without "tenon."
  std::vector<Input> inputs;
  Attrs attrs{};
  Check check = Check::kAll;
};

using Cases = std::vector<Case>;

// The short ones are also run unrolled.
Cases short_recurrent_cases();
Cases recurrent_cases();
Cases attention_cases();
// Shapes at which a backend changes its way to multiply or convolve.
Cases fast_product_cases();
Cases grouped_convolution_cases();
Cases resampling_cases();
// The short ones are also run decomposed, and have reals.
Cases short_similarity_cases();
Cases similarity_cases();

// By family.
const std::map<std::string, Cases>& op_cases();

}  // namespace tenon::conformance
