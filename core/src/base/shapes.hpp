// For comparing shapes whose axes of length 1 make no difference.
#pragma once

#include "tenon/base.hpp"

namespace tenon {

inline Shape without_ones(Shape shape) {
  std::erase(shape, 1);
  return shape;
}

}  // namespace tenon
