// The names of the precisions.
#pragma once

#include <array>

#include "tenon/base.h"

namespace tenon {

// In the order of tenon_precision.
constexpr std::array kPrecisionNames{"auto", "fp32", "tf32", "bf16"};

}  // namespace tenon
