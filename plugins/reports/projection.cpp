#include "projection.hpp"

#include <algorithm>
#include <cmath>
#include <random>
#include <span>

namespace tenon::reports {
namespace {

// Iterations converge slowly only between axes of nearly equal variance, where either makes as good
// a picture.
constexpr size_t kFewestIterations = 10;
constexpr size_t kMostIterations = 200;
// Loops of a fixed length become vector instructions.
constexpr size_t kLanes = 8;

using Axes = std::array<std::vector<float>, 2>;

float dot(std::span<const float> a, std::span<const float> b) {
  std::array<float, kLanes> sums{};
  size_t i = 0;
  for (; i + kLanes <= a.size(); i += kLanes) {
    for (size_t lane = 0; lane < kLanes; ++lane) sums[lane] += a[i + lane] * b[i + lane];
  }
  float total = 0;
  for (; i < a.size(); ++i) total += a[i] * b[i];
  for (const float sum : sums) total += sum;
  return total;
}

void add_multiple(std::span<float> to, float factor, std::span<const float> from) {
  size_t i = 0;
  for (; i + kLanes <= to.size(); i += kLanes) {
    std::array<float, kLanes> sums{};
    for (size_t lane = 0; lane < kLanes; ++lane)
      sums[lane] = to[i + lane] + factor * from[i + lane];
    std::ranges::copy(sums, &to[i]);
  }
  for (; i < to.size(); ++i) to[i] += factor * from[i];
}

void orthonormalise(Axes& axes) {
  const auto normalise = [](std::vector<float>& axis, float noise) {
    const float length = std::sqrt(dot(axis, axis));
    for (float& value : axis) value = length > noise ? value / length : 0;
  };
  normalise(axes[0], 0);
  // Points on one line leave only rounding errors for the second axis.
  const float noise = 1e-4F * std::sqrt(dot(axes[1], axes[1]));
  add_multiple(axes[1], -dot(axes[0], axes[1]), axes[0]);
  normalise(axes[1], noise);
}

// Also scales the values to at most 1, so that no sum of squares overflows.
void centre(std::vector<float>& values, size_t width) {
  const size_t rows = values.size() / width;
  std::vector<double> means(width);
  for (size_t i = 0; i < values.size(); ++i) means[i % width] += values[i];
  for (double& mean : means) mean /= static_cast<double>(rows);
  double largest = 0;
  for (size_t i = 0; i < values.size(); ++i) {
    largest = std::max(largest, std::abs(values[i] - means[i % width]));
  }
  for (size_t i = 0; i < values.size(); ++i) {
    values[i] = largest > 0 ? static_cast<float>((values[i] - means[i % width]) / largest) : 0;
  }
}

}  // namespace

Projection project(std::vector<float> values, int64_t dimensions, size_t work) {
  const auto width = static_cast<size_t>(dimensions);
  const size_t rows = values.size() / width;
  const auto row = [&](size_t index) { return std::span(values).subspan(index * width, width); };
  centre(values, width);

  Axes axes;
  std::mt19937 random;  // NOLINT(bugprone-random-generator-seed): one run gives one picture
  for (std::vector<float>& axis : axes) {
    for (size_t i = 0; i < width; ++i) axis.push_back(std::normal_distribution<float>()(random));
  }
  for (size_t left = std::clamp(work / values.size(), kFewestIterations, kMostIterations); left > 0;
       --left) {
    Axes next{std::vector<float>(width), std::vector<float>(width)};
    for (size_t i = 0; i < rows; ++i) {
      for (const int k : {0, 1}) add_multiple(next[k], dot(row(i), axes[k]), row(i));
    }
    orthonormalise(next);
    axes = std::move(next);
  }

  Projection result;
  double total = 0;
  for (size_t i = 0; i < rows; ++i) {
    result.points.push_back({dot(row(i), axes[0]), dot(row(i), axes[1])});
    total += dot(row(i), row(i));
  }
  if (total == 0) return result;
  for (const auto& point : result.points) {
    for (const int k : {0, 1}) result.variance_shares[k] += point[k] * point[k] / total;
  }
  return result;
}

}  // namespace tenon::reports
