#include "interpolation.hpp"

namespace tenon::layers {
namespace {

// Keys 1981, at distances that are not negative.
Value cubic(Value x, double a) {
  const Value near = ((a + 2) * x - (a + 3)) * x * x + 1;
  const Value far = (((x - 5) * x + 8) * x - 4) * a;
  return select(less(x, 1), near, select(less(x, 2), far, 0));
}

// [to, 1]: where each new pixel's centre lies, counted in old pixels from the first one's centre.
Value centres(Graph graph, int64_t from, int64_t to) {
  const double scale = static_cast<double>(from) / static_cast<double>(to);
  return (iota(graph, TENON_F32, {to, 1}) + 0.5) * scale - 0.5;
}

}  // namespace

Value pillow_weights(Graph graph, int64_t from, int64_t to, bool is_bicubic) {
  const double width = std::max(1.0, static_cast<double>(from) / static_cast<double>(to));
  const Value distance = abs(centres(graph, from, to) - iota(graph, TENON_F32, {from})) / width;
  const Value weights = is_bicubic ? cubic(distance, -0.5) : maximum(1 - distance, 0);
  return weights / sum(weights, {1});
}

Value pytorch_bicubic_weights(Graph graph, int64_t from, int64_t to) {
  const Value centre = centres(graph, from, to);
  const Value pixel = iota(graph, TENON_F32, {from});
  const auto weight_at = [&](auto place) { return cubic(abs(centre - place), -0.75); };
  return weight_at(pixel) + select(equal(pixel, 0), weight_at(-1) + weight_at(-2), 0) +
         select(equal(pixel, from - 1), weight_at(from) + weight_at(from + 1), 0);
}

}  // namespace tenon::layers
