#include "privacy/guarantee/public_size.hpp"

#include <cmath>

#include "privacy/noise/noise.hpp"
#include "privacy/step/keys.hpp"
#include "privacy/study/reservation.hpp"
#include "runtime/ranks/world.hpp"

namespace tenon::privacy {
namespace {

// A small share of the run's epsilon. Without a target, that is not known before the count, but it
// grows about as the root of the epochs over the noise.
int64_t choose_scale(const Mechanism& mechanism) {
  constexpr double kShareOfTarget = 0.025;
  constexpr double kEpsilonAtUnitNoise = 0.0075;
  constexpr double kLargestScale = 1e12;
  const recipe::PrivacySettings& settings = mechanism.settings;
  const double epsilon = settings.target_epsilon
                             ? kShareOfTarget * *settings.target_epsilon
                             : kEpsilonAtUnitNoise *
                                   std::sqrt(std::max<int64_t>(mechanism.epochs, 2)) /
                                   settings.noise_multiplier.value();
  return static_cast<int64_t>(std::clamp(std::ceil(1 / epsilon), 1.0, kLargestScale));
}

// The rest would be noise, and would make each run compile kernels of its own.
int64_t two_digits(int64_t count) {
  int64_t unit = 1;
  while (count >= 100 * unit) unit *= 10;
  return (count + unit / 2) / unit * unit;
}

NoisyCount count_with_noise(const Mechanism& mechanism, int64_t rows) {
  constexpr int64_t kMostRows = 1'000'000'000;
  const int64_t scale = choose_scale(mechanism);
  reserve_count(mechanism, scale);
  RandomStream random(new_key(mechanism, "count"));
  const int64_t noisy = rows + discrete_laplace(scale, random);
  return {ranks::world().from_first(two_digits(std::clamp<int64_t>(noisy, 1, kMostRows))), scale};
}

}  // namespace

void find_public_size(const recipe::Job& job, const Data& data, Mechanism& mechanism) {
  const recipe::PrivacySettings& settings = mechanism.settings;
  const auto take = [&](int64_t rows, SizeSource source) {
    mechanism.rows = rows;
    mechanism.rows_from = source;
  };
  if (settings.rows) return take(*settings.rows, SizeSource::kRecipe);
  if (data.published_rows) return take(*data.published_rows, SizeSource::kPublished);
  Spent& spent = mechanism.spent;
  const auto size_at = [&](double rate) {
    const double trained = data.holds_out_rows() ? 1 - job.data.held_out_share() : 1;
    return std::llround(job.batch_size / rate / trained);
  };
  if (spent.older_steps > 0) {
    return take(size_at(spent.phases[0].sample_rate), SizeSource::kOlderRun);
  }
  const int64_t rows =
      data.train.real_samples() + (data.holds_out_rows() ? data.test.real_samples() : 0);
  // A run without noise has no guarantee, and keeps its exact count even if it is resumed with
  // some.
  if (spent.count.scale == 0) {
    const bool has_noise = (spent.phases.empty() ? settings.noise_multiplier
                                                 : spent.phases[0].noise_multiplier) != 0.0;
    if (!has_noise || settings.noise_multiplier == 0.0) return take(rows, SizeSource::kExact);
    spent.count = count_with_noise(mechanism, rows);
  }
  const auto least = static_cast<int64_t>(std::ceil(10 * spent.count.deviation()));
  if (spent.count.rows >= least) return take(spent.count.rows, SizeSource::kNoisyCount);
  require(settings.sample_rate.has_value(), settings.place,
          ": a private run may not use its exact number of ", mechanism.noun(),
          "s, and a noisy count is too rough "
          "for fewer than about ",
          least,
          ". Set 'rows' under [privacy] to a size that is public, such as the study's planned "
          "one; it need not be exact");
  // With a rate set outright, the size only shapes the plan.
  take(size_at(settings.sample_rate.value()), SizeSource::kRecipe);
}

}  // namespace tenon::privacy
