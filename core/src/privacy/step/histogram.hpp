// Secret rows' losses and answers, as integers that one row can change only by a known amount.
//
// A row has two units of weight. One is split between "wrong" and "right". The other is split
// between the two knots around its loss, so that their weighted mean is that loss: a loss of 5
// gives three quarters to the knot 4, and one quarter to the knot 8. So no bound on the loss has to
// be known.
#pragma once

#include <cmath>
#include <numbers>

#include "tenon/ops.hpp"
#include "tenon/session.hpp"

namespace tenon::privacy::histogram {

constexpr int64_t kBins = 64;  // wrong, right, and the knots
constexpr int64_t kUnit = 4096;
// The most that one row adds, as an L2 norm.
constexpr double kSensitivity = std::numbers::sqrt2 * kUnit;

// Once. It does nothing unless a program has a histogram.
void upload_knots(const Session& session);

// I64 [kBins]. The others are [N]; `hits` is from 0 to 1, and only rows whose count is not zero
// take part. With `shares`, I32, each row adds that many times as much.
Value of(Value losses, Value hits, Value counts, Value shares = {});

// Each is NaN where the noise hides it.
struct Estimate {
  double loss = NAN;
  double loss_deviation = NAN;
  double accuracy = NAN;
  double accuracy_deviation = NAN;
};

// From bins that each have noise of that deviation. The loss leaves out large values that too few
// rows have to stand out of the noise.
Estimate estimate(const std::vector<double>& bins, double deviation, bool classifies);

}  // namespace tenon::privacy::histogram
