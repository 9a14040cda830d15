// Each sample's gradient norm, and the sum of the gradients with a weight for each sample.
//
// For a Product, a sample's gradient is G = L^T R, with L [T, P] and R [T, Q]. Forming it takes
// T * P * Q multiplications and P * Q numbers. The ghost norm needs only two Gram matrices [T, T]:
//
//   |G|^2 = sum((L L^T) * (R R^T))
//
// With T = 2, L = [[1], [2]] and R = [[3], [4]], G is 11, and the Gram matrices [[1, 2], [2, 4]]
// and [[9, 12], [12, 16]] give 9 + 24 + 24 + 64 = 121. The weighted sum is then one ordinary
// product over all N * T rows, with each sample's L scaled by its weight.
//
// A Convolution is such a product of output gradients and patches. A Lookup first merges a sample's
// updates of the same row, after which its norm is that of the updates.
//
// A Tied table has both, and so a cross term. With the merged updates U [S, Q] of the rows i [S]:
//
//   |G|^2 = |L^T R|^2 + |U|^2 + 2 sum(L[:, i] * (R U^T))
#pragma once

#include "privacy/clipping/terms.hpp"

namespace tenon::clipping {

// How far products at this precision may move each operand, relatively.
double operand_rounding(tenon_precision precision);

// The term in the form whose norms and weighted sum cost least.
Term cheapest(Term term, tenon_precision precision, double gather_cost);

// F32 [N]. Rounding cannot make a sample's share of `weighted_sum` larger than this says, beyond a
// relative error of four operand roundings. It is not finite if any of the sample's factors is not.
Value squared_norms(const Term& term, tenon_precision precision, double gather_cost);

// `weights` is F32 [N]. A sample whose weight is zero adds zero, whatever it holds.
Value weighted_sum(const Term& term, Value weights);

}  // namespace tenon::clipping
