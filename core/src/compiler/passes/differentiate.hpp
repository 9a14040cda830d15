// Reverse-mode differentiation, from the ops' gradient rules and decompositions.
#pragma once

#include "tenon/graph.hpp"

namespace tenon {

// Emits the gradient of sum(output * seed) for each input.
Values emit_gradients(Value output, Value seed, const Values& inputs);

}  // namespace tenon
