#include "convolution/stencil.hpp"

#include <numeric>

namespace tenon::cpu {
namespace {

Extent sources_of(const Convolution& conv) {
  return conv.pass == Pass::kInputGradient ? conv.output() : conv.input;
}

// Neighbours along the axis are `pixel_pitch` apart among the sources, and `tap_pitch` among taps.
Stencil::Axis axis_of(const Convolution& conv, int64_t Extent::* axis, int64_t pixel_pitch,
                      int64_t tap_pitch) {
  const bool reversed = conv.pass == Pass::kInputGradient;
  const int64_t pixels = conv.input.*axis;
  const int64_t windows = conv.output().*axis;
  const int64_t taps = conv.kernel.*axis;
  const int64_t stride = conv.stride.*axis;
  const int64_t dilation = conv.dilation.*axis;
  const int64_t common = std::gcd(stride, dilation);
  Stencil::Axis links{.by_result = std::vector<Stencil::Run>(reversed ? pixels : windows),
                      .step = reversed ? Stencil::Link{-dilation / common * pixel_pitch,
                                                       stride / common * tap_pitch}
                                       : Stencil::Link{dilation * pixel_pitch, tap_pitch},
                      .by_tap = std::vector<Stencil::Run>(taps),
                      .stride = stride * pixel_pitch};
  const auto extend = [](Stencil::Run& run, Stencil::Link link) {
    if (run.count++ == 0) run.first = link;
  };
  for (int64_t tap = 0; tap < taps; ++tap) {
    for (int64_t window = 0; window < windows; ++window) {
      const int64_t pixel = window * stride + tap * dilation - conv.padding.*axis;
      if (pixel < 0 || pixel >= pixels) continue;
      const auto [source, result] = reversed ? std::pair(window, pixel) : std::pair(pixel, window);
      extend(links.by_result[result], {source * pixel_pitch, tap * tap_pitch});
      extend(links.by_tap[tap], {source * pixel_pitch, result * conv.channels});
    }
  }
  return links;
}

}  // namespace

Stencil::Stencil(const Convolution& conv)
    : channels(conv.channels),
      pitch(round_up(channels, kLineFloats)),
      image_size(sources_of(conv).area() * channels),
      down(axis_of(conv, &Extent::rows, sources_of(conv).columns * channels,
                   conv.kernel.columns * pitch)),
      across(axis_of(conv, &Extent::columns, channels, pitch)) {}

}  // namespace tenon::cpu
