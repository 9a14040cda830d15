// Each sample's gradient norm, and the sum of the gradients with a weight for each sample.
#pragma once

#include "privacy/clipping/terms.hpp"

namespace tenon::clipping {

// How far products at this precision may move each operand, relatively.
double operand_rounding(tenon_precision precision);

// The term in the form whose norms and weighted sum cost least.
Term cheapest(const Term& term, double gather_cost);

// F32 [N]. Rounding cannot make a sample's share of `weighted_sum` larger than this says, beyond a
// relative error of four operand roundings. It is not finite if any of the sample's factors is not.
Value squared_norms(const Term& term, tenon_precision precision, double gather_cost);

// `weights` is F32 [N]. A sample whose weight is zero adds zero, whatever it holds.
Value weighted_sum(const Term& term, Value weights);

}  // namespace tenon::clipping
