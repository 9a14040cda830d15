#include "projection.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <numbers>

namespace tenon::reports {
namespace {

// Waves of different frequencies are orthogonal, over the rows and over the dimensions alike. So
// the principal components of a sum of their products are known exactly.
double wave(int frequency, int place, int length) {
  return std::cos(2 * std::numbers::pi * frequency * place / length);
}

TEST(Projection, FindsTheTwoLargestComponentsAtAnyScaleAndPlace) {
  constexpr int kRows = 200;
  constexpr int kWidth = 37;
  const std::array<double, 4> sizes{4, 3, 2, 1};
  for (const double scale : {1e-20, 1.0, 1e30}) {
    std::vector<float> values;
    for (int i = 0; i < kRows * kWidth; ++i) {
      double value = 100;
      for (int k = 0; k < 4; ++k) {
        value += sizes.at(k) * wave(k + 1, i / kWidth, kRows) * wave(k + 5, i % kWidth, kWidth);
      }
      values.push_back(static_cast<float>(scale * value));
    }
    const auto [points, shares] = project(values, kWidth);
    for (const int k : {0, 1}) {
      EXPECT_NEAR(shares.at(k), sizes.at(k) * sizes.at(k) / 30, 1e-4);
      for (int row = 0; row < kRows; ++row) {
        ASSERT_NEAR(points[row].at(k) / points[0].at(k), wave(k + 1, row, kRows), 1e-3);
      }
    }
  }
}

TEST(Projection, PointsOnALineOrInOnePlaceStayThere) {
  for (const auto& line : {project({1, 2, 4}, 1), project({1, 3, 2, 6, 4, 12}, 2)}) {
    EXPECT_NEAR(line.variance_shares[0], 1, 1e-6);
    for (const auto& point : line.points) EXPECT_EQ(point[1], 0);
  }
  const Projection same = project({5, 6, 5, 6}, 2);
  EXPECT_EQ(same.points, decltype(same.points)(2));
  EXPECT_EQ(same.variance_shares[0], 0);
}

}  // namespace
}  // namespace tenon::reports
