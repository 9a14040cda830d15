// Tensor cores load rows 16 bytes at a time. A large product whose rows have another length, such
// as a vocabulary of 50,257, is several times slower than the same product padded with zeros.
#pragma once

#include "compiler/graph/graph.hpp"

namespace tenon {

// The node's result from a product whose rows are multiples of `alignment` long. Empty if it is no
// product, needs no padding, or is too small to gain.
Value aligned_product(const tenon_node& node, int64_t alignment);

// The same result from the padded rows, if the node pads a slice of them again or finds its largest
// elements. Else empty.
Value without_slice(const tenon_node& node);

}  // namespace tenon
