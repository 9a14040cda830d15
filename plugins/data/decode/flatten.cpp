#include <algorithm>
#include <type_traits>

#include "decode/formats.hpp"

namespace tenon::data {
namespace {

// In place. `top` is the level of white, and of full opacity.
template <class Level>
void lay_over(Layered& layered, Level* levels, float top, std::optional<float> background) {
  Picture& picture = layered.picture;
  const int64_t channels = picture.channels;
  const float rounding = std::is_integral_v<Level> ? 0.5F : 0;
  const Level first_alpha = levels[channels];
  bool alpha_varies = false;
  const Level* from = levels;
  for (Level* to = levels; to != levels + picture.levels(); from += channels + 1) {
    alpha_varies |= from[channels] != first_alpha;
    const float opacity = background ? std::clamp(from[channels] / top, 0.0F, 1.0F) : 1;
    const float share = layered.alpha == Alpha::kPremultiplied ? 1 : opacity;
    const float behind = background.value_or(0) * top * (1 - opacity) + rounding;
    for (int64_t i = 0; i < channels; ++i) {
      const float level = from[i] * share + behind;
      *to++ = static_cast<Level>(std::is_integral_v<Level> ? std::min(level, top) : level);
    }
  }
  picture.has_vanished =
      background && alpha_varies && std::equal(levels + 1, levels + picture.levels(), levels);
}

}  // namespace

Picture flatten(Layered layered, std::optional<float> background) {
  const Picture& picture = layered.picture;
  if (layered.alpha == Alpha::kNone) return std::move(layered.picture);
  if (picture.pixels) lay_over(layered, picture.pixels.get(), 255, background);
  if (picture.reals) lay_over(layered, picture.reals.get(), 1, background);
  return std::move(layered.picture);
}

}  // namespace tenon::data
