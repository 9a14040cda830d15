// The samplers' tables and constants, against floating point of 100 digits.
#include "privacy/noise/tables.hpp"

#include <gtest/gtest.h>

#include <boost/multiprecision/cpp_bin_float.hpp>
#include <numbers>

#include "privacy/noise/noise.hpp"
#include "tenon/backend.h"

namespace tenon::test {
namespace {

using Real = boost::multiprecision::cpp_bin_float_100;
constexpr int kColumns = TENON_DISCRETE_COLUMNS;

double log2_of(const Real& x) { return std::log2(static_cast<double>(x)); }

// What docs/ops.md says that one draw gives, by column.
std::vector<Real> chances_of_table() {
  const std::span table = privacy::gaussian_table();
  std::vector<Real> chances(kColumns);
  for (int column = 0; column < kColumns; ++column) {
    Real keeps = 0;
    for (int word = TENON_DISCRETE_TIE_WORDS; word-- > 0;) {
      keeps = ldexp(keeps + table[kColumns + column * TENON_DISCRETE_TIE_WORDS + word], -32);
    }
    keeps = ldexp(keeps + (table[column] >> 12), -20);
    chances[column] += keeps / kColumns;
    chances[table[column] % kColumns] += (1 - keeps) / kColumns;
  }
  return chances;
}

Real gaussian_weight(int k) {
  return exp(Real(-k * k) / (2 * privacy::kTableDeviation * privacy::kTableDeviation));
}

TEST(Tables, OneDrawIsTheDiscreteGaussianOutToItsLastValue) {
  const std::vector<Real> chances = chances_of_table();
  Real total = 1;
  Real beyond = 0;
  for (int k = 1; k < kColumns; ++k) (k < kColumns / 2 ? total : beyond) += 2 * gaussian_weight(k);
  total += beyond;
  Real distance = beyond / total;
  for (int column = 1; column < kColumns; ++column) {
    const Real exact = gaussian_weight(column - kColumns / 2) / total;
    distance += abs(chances[column] - exact);
    // The last are 16 deviations out, and near 2^-199.
    ASSERT_LT(static_cast<double>(abs(chances[column] / exact - 1)), 0x1p-24) << column;
  }
  EXPECT_EQ(static_cast<double>(chances[0]), 0);
  EXPECT_LT(log2_of(distance / 2), -194);
}

// By Poisson summation, a + factor * b is within a factor of 1 +- this of a discrete Gaussian.
double ripple(double of_a, double factor, double of_b) {
  const double width = 1 / std::hypot(1 / of_b, factor / of_a);
  return 4.01 * std::exp(-2 * std::numbers::pi * std::numbers::pi * width * width);
}

TEST(Tables, TheSumsOfDrawsStayWithinTheDistanceThatIsAccounted) {
  const auto base = static_cast<double>(privacy::kTableDeviation);
  double distance = double{TENON_DISCRETE_DRAWS} * 0x1p-194;
  double deviation = base;
  for (int draw = 1; draw < TENON_DISCRETE_DRAWS; ++draw) {
    const double factor = std::pow(double{TENON_DISCRETE_RADIX}, draw);
    distance += ripple(deviation, factor, base);
    deviation = std::hypot(deviation, factor * base);
  }
  // Rounding a continuous Gaussian with a discrete one of deviation 3 is as close.
  EXPECT_GE(deviation * deviation, privacy::kNarrowDeviation * privacy::kNarrowDeviation + 9);
  EXPECT_NEAR(deviation / privacy::kNarrowDeviation, 1, 2e-6);
  const double wide = 2 * distance + ripple(deviation, privacy::kWideFactor, deviation);
  EXPECT_LT(wide, 0x1p-189);
  // A step has at most 2^30 gaps of at most 40 digits, and 128 noisy bins.
  EXPECT_LT((0x1p40 + 128) * wide + 0x1p30 * 40 * 0x1p-191 + std::exp(-200),
            privacy::kStepDistance);
}

TEST(Tables, AGapsDigitsAreRightTo192Bits) {
  for (const double rate : {1e-9, 64.0 / 60000, 0.1, 0.999, 1.0}) {
    const std::vector<privacy::Threshold> digits = privacy::geometric_digits(rate);
    EXPECT_LT(digits.size(), 40);
    Real power = 1 - Real(rate);
    for (const auto& [first, second, third] : digits) {
      const Real given = ldexp(first + ldexp(second + ldexp(Real(third), -64), -64), -64);
      EXPECT_LE(static_cast<double>(abs(given - power / (1 + power))), 0x1p-192) << rate;
      power *= power;
    }
    EXPECT_LT(static_cast<double>(power), 0x1p-191) << rate;
  }
}

}  // namespace
}  // namespace tenon::test
