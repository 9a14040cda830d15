// Reverse-mode differentiation, from the ops' gradient rules and decompositions.
//
// The nodes between the inputs and the output are visited last to first. Each passes its result's
// gradient to its operands, and a value with several readers gets the sum. For y = x * w + x with
// the seed dy, x gets dy from the addition and then dy * w from the product.
#pragma once

#include "tenon/graph.hpp"

namespace tenon {

// Emits the gradient of sum(output * seed) for each input.
Values emit_gradients(Value output, Value seed, const Values& inputs);

}  // namespace tenon
