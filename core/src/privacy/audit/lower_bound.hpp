// From guesses about canaries to a lower bound on epsilon, by corollary 5.4 of Steinke, Nasr and
// Jagielski, "Privacy Auditing with One (1) Training Run" (2023).
#pragma once

#include <cstdint>
#include <span>

namespace tenon::privacy {

constexpr double kAuditConfidence = 0.95;

// Of canaries that were each present with the probability 1/2. The number of guesses must have been
// fixed before the run.
struct Guesses {
  int64_t canaries = 0;
  int64_t made = 0;
  int64_t right = 0;
};

// A run that is (epsilon, delta)-private gives a result above epsilon with at most this `chance`.
double epsilon_lower_bound(const Guesses& guesses, double delta, double chance);

struct LowerBound {
  Guesses guesses;  // that gave it
  double epsilon = 0;
  double highest = 0;  // had every guess been right
};

// At kAuditConfidence. A score is the log likelihood ratio of a canary's presence, and its coin is
// 1 if it was present.
LowerBound guess_canaries(std::span<const float> scores, std::span<const float> coins,
                          double delta);

}  // namespace tenon::privacy
