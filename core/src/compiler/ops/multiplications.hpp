// The arithmetic of a graph's products, for profiles and cost models.
#pragma once

#include "compiler/graph/graph.hpp"

namespace tenon {

// The multiply-adds of a matrix product, a convolution, a recurrence or a gradient of one, by the
// textbook method. Any other node has none.
int64_t multiplications(const tenon_node& node);

}  // namespace tenon
