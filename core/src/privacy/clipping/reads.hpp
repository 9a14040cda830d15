// When clipping reads a term's factors under bf16, which decides how they are rounded and how long
// their F32 copies live.
#pragma once

#include "privacy/clipping/terms.hpp"

namespace tenon::clipping {

// For a device that multiplies bf16 into F32: a layer's factors are those that its own products
// read, so no F32 copy is made.
void round_factors(Term& term, int64_t row_alignment, bool skips_samples);

// Elsewhere, the forward pass would write an F32 copy of a layer's input beside the narrow one, and
// keep both. So that copy waits for the layer's gradient. Layers with one input share it.
class LateInputs {
 public:
  void apply(Term& term);

 private:
  std::unordered_map<const tenon_value*, Value> late_;
};

// A loop that stores a value as bf16 still has it unrounded, and later loops read it rounded. If a
// factor is a - b and its norm joined the loop that stores a, the norm could be zero while the
// weighted sum gets a's rounding error, unclipped. So both wait until all that the factor is made
// of has been stored.
void read_after_rounding(Term& term);

}  // namespace tenon::clipping
