#include "privacy/step/noisy_sum.hpp"

#include <cmath>

#include "privacy/noise/noise.hpp"
#include "privacy/step/keys.hpp"
#include "privacy/step/noisy_metrics.hpp"
#include "runtime/ranks/world.hpp"

namespace tenon::privacy {
namespace {

std::string high_state(const model::Variable& variable) { return "clipped/" + variable.name; }
std::string low_state(const model::Variable& variable) { return "clipped_low/" + variable.name; }

// Less than 1 from the total. Clamping moves no two totals further apart.
Value whole_part(const NoisySum::Total& total) {
  const auto truncated = [](Value x) {
    return cast(minimum(maximum(x, -0x1p61), 0x1p61), TENON_I64);
  };
  const Value whole = truncated(total.high);
  if (!total.low) return whole;
  return whole + truncated(total.high - cast(whole, TENON_F32) + total.low);
}

}  // namespace

NoisySum::NoisySum(const Mechanism& mechanism, const model::Variables& variables,
                   int64_t other_weights)
    : mechanism_(mechanism),
      has_noise_(mechanism.noise_multiplier > 0),
      max_norm_(mechanism.max_grad_norm) {
  // Any less, and sums would overflow the grid. More noise than is accounted does no harm.
  constexpr double kLeastMultiplier = 1e-6;
  constexpr double kMostForRounding = 0.01;
  if (has_noise_) {
    auto weights = static_cast<double>(other_weights);
    for (const auto& [name, variable] : variables) {
      if (variable.is_trained()) weights += static_cast<double>(element_count(variable.shape));
    }
    const double deviation = std::max(mechanism.noise_multiplier, kLeastMultiplier) * max_norm_;
    // Two neighbours' sums are each rounded by less than a cell in every weight.
    const double cells = 2 * std::sqrt(weights);
    is_wide_ = cells * deviation / kNarrowDeviation > kMostForRounding * max_norm_;
    scale_ = (is_wide_ ? kWideDeviation : kNarrowDeviation) / deviation;
    if (!mechanism.full_train_metrics) max_norm_ *= std::sqrt(1 - kCurveShare);
    max_norm_ -= cells / scale_;
  }
  max_norm_ /= 1 + mechanism.summing_margin;
}

void NoisySum::clear(Graph graph, const model::Variable& variable) {
  const Value zeros = constant(graph, TENON_F32, variable.shape, 0);
  keep({zeros, zeros}, variable, {});
}

// Knuth's two-sum, which finds the error of an addition exactly.
NoisySum::Total NoisySum::plus_earlier(Value sum, const model::Variable& variable) {
  const Value earlier = state(sum.graph(), high_state(variable), TENON_F32, sum.shape());
  const Value high = earlier + sum;
  const Value added = high - earlier;
  const Value lost = (earlier - (high - added)) + (sum - added);
  return {high, state(sum.graph(), low_state(variable), TENON_F32, sum.shape()) + lost};
}

void NoisySum::keep(const Total& total, const model::Variable& variable, Value ended) {
  const auto kept = [&](Value x) { return ended ? select(ended, full_like(x, 0), x) : x; };
  assign(high_state(variable), kept(total.high));
  assign(low_state(variable), kept(total.low));
}

// Every weight has a place of its own in the step's stream, from `first` on.
Value NoisySum::noise(Value nonce, const Shape& shape, int64_t& first) const {
  constexpr int64_t kAligned = 64;
  const auto draw = [&] {
    const int64_t end = first + (element_count(shape) + kAligned - 1) / kAligned * kAligned;
    const Value source = secret_key(nonce.graph(), Secret::kNoise);
    return cast(secure_discrete(source, nonce, shape, std::exchange(first, end)), TENON_I64);
  };
  const Value low = draw();
  return is_wide_ ? draw() * kWideFactor + low : low;
}

// Rank 0 alone adds the noise, before the ranks' sums meet. Those of integers are exact.
Values NoisySum::means(const std::vector<Total>& totals, Value nonce,
                       const std::function<void(Values&)>& sum_over_ranks) const {
  Values sums;
  int64_t first = 0;
  for (const Total& total : totals) {
    if (!has_noise_) {
      sums.push_back(total.low ? total.high + total.low : total.high);
    } else if (ranks::world().is_first()) {
      sums.push_back(whole_part(total) + noise(nonce, total.high.shape(), first));
    } else {
      sums.push_back(whole_part(total));
    }
  }
  sum_over_ranks(sums);
  for (Value& sum : sums) sum = cast(sum, TENON_F32) * (1 / (scale_ * mechanism_.divisor));
  return sums;
}

}  // namespace tenon::privacy
