// Chooses the values that get memory. All others are recomputed inside the loops that use them.
#pragma once

#include "compiler/passes/loop_builder.hpp"

namespace tenon {

// Each primitive among the results can be computed by a loop of its own. `stored` are among them.
ValueSet choose_values_in_memory(const NodeList& nodes, const ValueList& stored);

}  // namespace tenon
