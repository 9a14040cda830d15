// ReLU's gradient asks where its result is positive. After a normalization it asks ReLU's input
// instead: that can be recomputed from a tensor that the backward pass reads anyway.
#pragma once

#include "compiler/passes/lower.hpp"

namespace tenon {

void recompute_masks(Lowered& program);

}  // namespace tenon
