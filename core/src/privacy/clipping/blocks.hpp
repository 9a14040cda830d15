// Clipping's products are F32 at any precision. Under bf16 they widen their factors first, and the
// gradient of a vocabulary's logits is too large for that. So such a factor is taken a block of
// columns at a time, and each block waits until the one before it is done with.
#pragma once

#include <functional>

#include "tenon/graph.hpp"

namespace tenon::clipping {

// How many columns of a factor [..., C] are taken at once.
int64_t block_width(Value factor, bool in_blocks);

// The Gram matrices [N, T, T] of rows [N, T, C].
Value gram(Value rows, bool in_blocks = false);

// What `multiply` gives for left [..., P] and right [..., Q], which is [..., P, Q].
Value outer_products(Value left, Value right, bool in_blocks,
                     const std::function<Value(Value left, Value right)>& multiply);

}  // namespace tenon::clipping
