// Noise in integers. docs/privacy-analysis.md has the proofs.
#pragma once

#include "privacy/noise/random_stream.hpp"

namespace tenon::privacy {

// Of tenon.secure_discrete with gaussian_table(): 126 sqrt(1 + 48^2 + 48^4 + 48^6), rounded down
// far enough to pay for the step from the continuous Gaussian to the discrete one.
constexpr double kNarrowDeviation = 13'937'600;
// This many times one such number, plus another, is a discrete Gaussian again.
constexpr int64_t kWideFactor = int64_t{1} << 22;
constexpr double kWideDeviation = kNarrowDeviation * kWideFactor;

// A bound on the total variation distance between all that a step draws and its ideal: the noise of
// up to 2^40 weights, a Poisson batch and the metrics' noise.
constexpr double kStepDistance = 0x1p-148;

// `value` plus discrete Gaussian noise of at least that deviation, on a grid that divides 1.
double with_gaussian_noise(int64_t value, double deviation, RandomStream& random);

// Exactly in proportion to exp(-|x| / scale).
int64_t discrete_laplace(int64_t scale, RandomStream& random);

}  // namespace tenon::privacy
