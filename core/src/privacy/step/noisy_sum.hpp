// From clipped gradients to a step's noisy mean, through integers.
//
// A step's sum is kept in units of a grid, rounded to whole numbers once, and given discrete
// Gaussian noise. Only that integer goes back to floating point, so no low bit shows the sum alone.
#pragma once

#include "model/variables.hpp"
#include "privacy/mechanism.hpp"
#include "tenon/ops.hpp"

namespace tenon::privacy {

class NoisySum {
 public:
  // `other_weights` are summed beside the trained variables.
  NoisySum(const Mechanism& mechanism, const model::Variables& variables,
           int64_t other_weights = 0);

  // What a row's gradient may have, once the rounding and the training curve have their shares.
  double max_norm() const { return max_norm_; }
  // The grid's cells in 1. Clipped gradients are multiplied by it before they are summed.
  double scale() const { return scale_; }

  // A sum of micro-batches as two reals, of which the second has what the first's rounding lost.
  struct Total {
    Value high;
    Value low{};  // none for a single micro-batch
  };
  static void clear(Graph graph, const model::Variable& variable);
  static Total plus_earlier(Value sum, const model::Variable& variable);
  // For the next micro-batch. Where the scalar `ended` is given and not zero, that starts afresh.
  static void keep(const Total& total, const model::Variable& variable, Value ended);

  // Of all ranks' totals, by parameter. No two steps may share the `nonce`.
  Values means(const std::vector<Total>& totals, Value nonce,
               const std::function<void(Values&)>& sum_over_ranks) const;

 private:
  Value noise(Value nonce, const Shape& shape, int64_t& first) const;

  const Mechanism& mechanism_;
  bool has_noise_;
  bool is_wide_ = false;  // each weight's noise is made of two of the op's numbers
  double max_norm_;
  double scale_ = 1;
};

}  // namespace tenon::privacy
