// Resizing and adaptive pools.
#include <cmath>

#include "check/reference/call.hpp"

namespace tenon::conformance {
namespace {

// Along one axis, the old pixels in a new one, with their weights.
using Sources = std::vector<std::pair<int64_t, double>>;

double keys_cubic(double x) {
  constexpr double kA = -0.75;
  return x <= 1 ? ((kA + 2) * x - (kA + 3)) * x * x + 1 : (((x - 5) * x + 8) * x - 4) * kA;
}

Sources resize_sources(const Call& call, int64_t pixel, int64_t from, int64_t to) {
  const std::string mode = call.attrs.string("mode");
  if (mode.starts_with("nearest")) {
    const float position = static_cast<float>(pixel) + (mode == "nearest" ? 0.0F : 0.5F);
    const float scale = static_cast<float>(from) / static_cast<float>(to);
    return {{std::min(static_cast<int64_t>(position * scale), from - 1), 1}};
  }
  const double centre = call.attrs.flag("align_corners")
                            ? static_cast<double>(pixel * (from - 1)) / std::max<int64_t>(to - 1, 1)
                            : (pixel + 0.5) * from / to - 0.5;
  const int64_t radius = mode == "bicubic" ? 2 : 1;
  const auto before = static_cast<int64_t>(std::floor(centre));
  Sources sources;
  for (int64_t old = before - radius + 1; old <= before + radius; ++old) {
    const double distance = std::abs(centre - old);
    sources.emplace_back(std::clamp<int64_t>(old, 0, from - 1),
                         radius == 2 ? keys_cubic(distance) : 1 - distance);
  }
  return sources;
}

Sources adaptive_sources(const Call& /*call*/, int64_t window, int64_t from, int64_t to) {
  const int64_t start = window * from / to;
  const int64_t end = ((window + 1) * from + to - 1) / to;
  Sources sources;
  for (int64_t old = start; old < end; ++old) sources.emplace_back(old, 1.0 / (end - start));
  return sources;
}

Shape resampled_shape(const Call& call) {
  const Shape size = call.attrs.ints("size");
  return {call.shape()[0], size[0], size[1], call.shape()[3]};
}

void each_source(const Call& call, decltype(&resize_sources) sources,
                 const std::function<void(int64_t to, int64_t from, double weight)>& visit) {
  const Shape& image = call.shape();
  const Shape result = resampled_shape(call);
  each_point(result, [&](int64_t to, const Shape& at) {
    for (const auto& [row, down] : sources(call, at[1], image[1], result[1])) {
      for (const auto& [column, across] : sources(call, at[2], image[2], result[2])) {
        visit(to, place_of({at[0], row, column, at[3]}, image), down * across);
      }
    }
  });
}

Reference blending(decltype(&resize_sources) sources) {
  return [sources](Call& call) {
    call.declare(resampled_shape(call));
    each_source(call, sources,
                [&](int64_t to, int64_t from, double weight) { call.add(to, 0, from, weight); });
  };
}

void adaptive_max_op(Call& call) {
  Groups groups{resampled_shape(call), {}};
  groups.members.resize(element_count(groups.shape));
  each_source(call, adaptive_sources,
              [&](int64_t to, int64_t from, double) { groups.members[to].push_back(from); });
  add_maxima(call, groups);
}

}  // namespace

References resampling_references() {
  return {{"resize", blending(resize_sources)},
          {"adaptive_avg_pool2d", blending(adaptive_sources)},
          {"adaptive_max_pool2d", adaptive_max_op}};
}

}  // namespace tenon::conformance
