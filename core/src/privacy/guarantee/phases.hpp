// Lists of private steps, in the order in which they ran.
#pragma once

#include "tenon/plugin.hpp"

namespace tenon::privacy {

using Phases = std::vector<PrivacyPhase>;

inline bool is_alike(const PrivacyPhase& first, const PrivacyPhase& second) {
  return first.sample_rate == second.sample_rate &&
         first.noise_multiplier == second.noise_multiplier;
}

// Like phases merge, so that an accountant's rounding does not show where a run was stopped.
inline Phases followed_by(Phases phases, const PrivacyPhase& next) {
  if (next.steps <= 0) return phases;
  if (!phases.empty() && is_alike(phases.back(), next)) {
    phases.back().steps += next.steps;
  } else {
    phases.push_back(next);
  }
  return phases;
}

inline int64_t count_steps(const Phases& phases) {
  int64_t steps = 0;
  for (const PrivacyPhase& phase : phases) steps += phase.steps;
  return steps;
}

inline Phases first_steps(const Phases& phases, int64_t steps) {
  Phases first;
  for (PrivacyPhase phase : phases) {
    phase.steps = std::min(phase.steps, steps);
    steps -= phase.steps;
    first = followed_by(std::move(first), phase);
  }
  return first;
}

// The number of rows, released once with discrete Laplace noise.
struct NoisyCount {
  int64_t rows = 0;
  int64_t scale = 0;  // of the noise; 0 if nothing was counted

  double epsilon() const { return scale > 0 ? 1 / static_cast<double>(scale) : 0; }
  double deviation() const { return std::numbers::sqrt2 * static_cast<double>(scale); }
};

// What a run had spent before it was resumed.
struct Spent {
  Phases phases;
  // The run's place. `phases` has more steps if some were lost after their results were released.
  int64_t steps_done = 0;
  NoisyCount count{};
  int64_t older_steps = 0;  // the first of `phases`, if Tenon 1.0 made them
};

}  // namespace tenon::privacy
