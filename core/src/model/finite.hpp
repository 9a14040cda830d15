#pragma once

#include <algorithm>
#include <cmath>
#include <span>

namespace tenon::model {

inline bool all_finite(std::span<const float> values) {
  // Without an early exit, the compiler can use vectors.
  return std::ranges::count_if(values, [](float value) { return !std::isfinite(value); }) == 0;
}

}  // namespace tenon::model
