#include "privacy/audit/audit.hpp"

#include <fmt/format.h>

#include <cmath>

#include "privacy/audit/canaries.hpp"
#include "privacy/audit/lower_bound.hpp"
#include "privacy/guarantee/epsilon.hpp"

namespace tenon::privacy {
namespace {

// A measurement over its stated value, which should be 1.
struct Ratio {
  double value = 0;
  double deviation = 0;

  // A sound run is beyond one of these about once in a billion.
  double least() const { return value - margin(); }
  double most() const { return value + margin(); }
  double margin() const { return 6 * deviation + 1e-3; }
};

// Over the canaries with that coin, each divided by `unit`.
Ratio mean_of_canaries(const std::vector<float>& values, const std::vector<float>& coins,
                       float coin, double unit) {
  double count = 0;
  double total = 0;
  double squares = 0;
  for (size_t i = 0; i < values.size(); ++i) {
    if (coins[i] != coin) continue;
    const double value = values[i] / unit;
    count += 1;
    total += value;
    squares += value * value;
  }
  const double mean = total / count;
  return {mean, std::sqrt(std::max(0.0, squares / count - mean * mean) / (count - 1))};
}

// An absent canary's coordinate has nothing but noise.
Ratio measure_noise(const ReadVariable& read, const std::vector<float>& coins, int64_t steps) {
  const Ratio excess = mean_of_canaries(read(kCanarySquares), coins, 0, static_cast<double>(steps));
  const double ratio = std::sqrt(std::max(0.0, 1 + excess.value));
  return {ratio, ratio > 0 ? excess.deviation / (2 * ratio) : 0};
}

// A present canary adds the clipping norm to a step, with the probability of the sample rate.
Ratio measure_signal(const ReadVariable& read, const std::vector<float>& coins,
                     const Phases& phases) {
  double expected = 0;
  for (const PrivacyPhase& phase : phases) {
    expected += phase.steps * phase.sample_rate / std::pow(phase.noise_multiplier, 2);
  }
  return mean_of_canaries(read(kCanarySignals), coins, 1, expected);
}

// Empty if the run passes. A measurement that is not a number fails it.
std::string finding(double bound, double claim, const Ratio& noise, const Ratio& signal) {
  constexpr double kLeastSignal = 0.5;
  if (bound > claim) {
    return fmt::format("epsilon is at least {:.4g}, which is above the claim of {:.4g}", bound,
                       claim);
  }
  if (!(noise.most() >= 1)) {
    return fmt::format("the noise is only {:.3g} times the stated noise", noise.value);
  }
  if (!(signal.least() <= 1)) {
    return fmt::format("a canary adds {:.3g} times what the clipping norm and sample rate allow",
                       signal.value);
  }
  return signal.most() >= kLeastSignal
             ? ""
             : "the canaries did not reach the sums, as when the model's gradient for a row of "
               "zeros is not finite";
}

}  // namespace

nlohmann::ordered_json audit_run(const Mechanism& mechanism, int64_t steps,
                                 const ReadVariable& read) {
  const std::vector<float> coins = read(kCanaryCoins);
  const double delta = mechanism.settings.delta;
  const LowerBound bound = guess_canaries(read(kCanaryScores), coins, delta);
  const Phases planned = mechanism.phases_through(mechanism.steps_per_epoch * mechanism.epochs);
  const double claim = total_epsilon(mechanism, mechanism.spent.count, planned);
  // The canaries have no trace of the steps that a resumed run lost.
  const Phases scored = followed_by(
      first_steps(mechanism.spent.phases, mechanism.spent.steps_done),
      {mechanism.sample_rate, mechanism.noise_multiplier, steps - mechanism.spent.steps_done});
  const Ratio noise = measure_noise(read, coins, steps);
  const Ratio signal = measure_signal(read, coins, scored);
  const std::string reason = finding(bound.epsilon, claim, noise, signal);

  nlohmann::ordered_json audit{{"passed", reason.empty()}};
  if (!reason.empty()) audit["reason"] = reason;
  audit.update({{"epsilon_lower_bound", bound.epsilon},
                {"confidence", kAuditConfidence},
                {"epsilon", claim},
                {"delta", delta},
                {"highest_bound", bound.highest},
                {"canaries", bound.guesses.canaries},
                {"guesses", bound.guesses.made},
                {"right_guesses", bound.guesses.right},
                {"noise_ratio", noise.value},
                {"noise_ratio_deviation", noise.deviation},
                {"signal_ratio", signal.value},
                {"signal_ratio_deviation", signal.deviation}});
  return audit;
}

}  // namespace tenon::privacy
