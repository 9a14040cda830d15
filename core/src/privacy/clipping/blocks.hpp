// Clipping's products have F32 results at any precision. Under bf16 their factors are rounded to
// bf16 where the device can multiply those, and are widened elsewhere. The gradient of a
// vocabulary's logits is too large to copy at once. So such a factor is taken a block of columns at
// a time, and each block waits until the one before it is done with.
#pragma once

#include <functional>

#include "tenon/graph.hpp"

namespace tenon::clipping {

struct Multiplying {
  bool in_blocks = false;
  bool rounds = false;         // each factor, to bf16
  bool skips_samples = false;  // of weight zero, so that a cleared factor needs no copy
  int64_t alignment = 1;       // to which the compiler pads a large product's rows, in elements

  // F32, as a product gets it. A loop does not round a cast that it is not storing.
  Value operand(Value factor) const;
  Value multiply(Value a, Value b, bool transpose_a, bool transpose_b) const;
  // How many columns of a factor [..., C] are taken at once.
  int64_t block_width(Value factor) const;
  // Whether the factor's Gram matrix stores it whole as bf16, so that later loops read that copy.
  bool stores(Value factor) const { return rounds && block_width(factor) == factor.dim(-1); }
};

// The Gram matrices [N, T, T] of rows [N, T, C].
Value gram(Value rows, const Multiplying& how = {});

// What `multiply` gives for left [..., P] and right [..., Q], which is [..., P, Q].
Value outer_products(Value left, Value right, const Multiplying& how,
                     const std::function<Value(Value left, Value right)>& multiply);

}  // namespace tenon::clipping
