#include "privacy/guarantee/accounting.hpp"

#include <fmt/format.h>

#include <charconv>
#include <cmath>

namespace tenon::privacy {
namespace {

constexpr double kLeastNoise = 0.01;
constexpr double kMostNoise = 1e6;
constexpr double kTolerance = 5e-4;

void check_setting(bool holds, const char* rule, double value) {
  if (!holds) fail(TENON_ERROR_INPUT, fmt::format("{}, not {}", rule, value));
}

// So that the multiplier that is printed is the very one that was accounted.
double five_digits(double value) {
  const std::string digits = fmt::format("{:.4e}", value);
  std::from_chars(digits.data(), digits.data() + digits.size(), value);
  return value;
}

struct Trial {
  double noise = 0;  // 0 until there is one
  double epsilon = 0;
};

// Where the target lies on the line through two trials, in logarithms.
double interpolate(const Trial& low, const Trial& high, double target) {
  const double share = std::log(low.epsilon / target) / std::log(low.epsilon / high.epsilon);
  // An epsilon of zero or infinity gives no slope. The clamp makes every trial narrow the range.
  const double safe_share = share > 0 ? std::clamp(share, 0.1, 0.9) : 0.5;
  return low.noise * std::pow(high.noise / low.noise, safe_share);
}

}  // namespace

double epsilon(const AccountantUse& accountant, const std::vector<PrivacyPhase>& phases,
               double delta) {
  check_setting(delta > 0 && delta < 1, "delta must be above 0 and below 1", delta);
  std::vector<tenon_privacy_phase> taken;
  for (const auto& [rate, noise, steps] : phases) {
    check_setting(rate > 0 && rate <= 1, "the sample rate must be above 0 and at most 1", rate);
    check_setting(noise >= 0 && std::isfinite(noise),
                  "the noise multiplier must be finite and at least 0", noise);
    require(steps >= 0, "the number of steps must be at least 0, not ", steps);
    if (steps > 0) taken.push_back({sizeof(tenon_privacy_phase), rate, noise, steps});
  }
  if (taken.empty()) return 0;
  std::vector<const tenon_privacy_phase*> pointers;
  for (const tenon_privacy_phase& phase : taken) {
    if (phase.noise_multiplier == 0) return INFINITY;
    pointers.push_back(&phase);
  }
  double result = NAN;
  call_plugin(accountant.title.c_str(), [&] {
    return accountant.calls.epsilon(accountant.self.get(), &accountant.options, pointers.data(),
                                    pointers.size(), delta, &result);
  });
  if (std::isnan(result) || result < 0) {
    fail(TENON_ERROR_FAILED, accountant.title, " gave the epsilon ", result);
  }
  return result;
}

double calibrate(const AccountantUse& accountant, double target,
                 const std::function<double(double noise)>& epsilon_at) {
  check_setting(target > 0 && std::isfinite(target),
                "the target epsilon must be finite and above 0", target);
  Trial low;   // misses the target
  Trial high;  // meets it
  const auto attempt = [&](double wanted) {
    const double noise = five_digits(std::clamp(wanted, kLeastNoise, kMostNoise));
    const Trial trial{noise, epsilon_at(noise)};
    (trial.epsilon <= target ? high : low) = trial;
  };

  attempt(1);
  while (high.noise == 0) {
    require(low.noise < kMostNoise,
            fmt::format("the target epsilon {} is out of reach: even with a noise multiplier of "
                        "{:g}, {} gives {:.4g}. Raise the target or delta, take fewer steps, or "
                        "use another accountant",
                        target, kMostNoise, accountant.title, low.epsilon));
    attempt(low.noise * std::clamp(low.epsilon / target, 1.5, 16.0));
  }
  while (low.noise == 0 && high.noise > kLeastNoise) attempt(high.noise / 2);
  while (low.noise > 0 && high.noise > low.noise * (1 + kTolerance) &&
         high.epsilon < target * (1 - kTolerance)) {
    // Rounding could otherwise repeat a trial.
    constexpr double kMargin = 1 + kTolerance / 4;
    attempt(std::clamp(interpolate(low, high, target * (1 - kTolerance / 2)), low.noise * kMargin,
                       high.noise / kMargin));
  }
  return high.noise;
}

}  // namespace tenon::privacy
