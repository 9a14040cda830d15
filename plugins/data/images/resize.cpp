#include "images/resize.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <vector>

namespace tenon::data {
namespace {

Picture blank(int64_t height, int64_t width, int64_t channels) {
  return {height, width, channels, 1,
          std::make_unique_for_overwrite<uint8_t[]>(height * width * channels)};
}

// The luma of ITU-R BT.601, in 16 bits of fraction.
uint8_t luma(const uint8_t* rgb) {
  return (19595 * rgb[0] + 38470 * rgb[1] + 7471 * rgb[2] + 32768) >> 16;
}

float luma(const float* rgb) { return (19595 * rgb[0] + 38470 * rgb[1] + 7471 * rgb[2]) / 65536; }

template <class Level>
void make_grey(Picture& picture, Level* levels) {
  for (int64_t i = 0; i < picture.height * picture.width; ++i) levels[i] = luma(&levels[3 * i]);
  picture.channels = 1;
}

// `levels` are the picture's pixels or its reals.
template <class Level>
void turn_upright(Picture& stored, std::unique_ptr<Level[]>& levels) {
  const int turn = stored.orientation;
  const bool last_row_first = turn == 3 || turn == 4 || turn == 6 || turn == 7;
  const bool last_column_first = turn == 2 || turn == 3 || turn == 7 || turn == 8;
  const Frame frame = frame_of(stored);
  auto turned = std::make_unique_for_overwrite<Level[]>(stored.levels());
  Level* next = turned.get();
  for (int64_t y = 0; y < frame.height; ++y) {
    for (int64_t x = 0; x < frame.width; ++x) {
      auto [row, column] = turn >= 5 ? std::pair(x, y) : std::pair(y, x);
      if (last_row_first) row = stored.height - 1 - row;
      if (last_column_first) column = stored.width - 1 - column;
      const int64_t at = (row * stored.width + column) * frame.channels;
      next = std::copy_n(&levels[at], frame.channels, next);
    }
  }
  levels = std::move(turned);
  stored.height = frame.height;
  stored.width = frame.width;
  stored.orientation = 1;
}

// Along one axis, new pixel i has its centre at margin + (skipped + i + 0.5) * step.
struct Axis {
  int64_t stored;
  int64_t wanted;
  double step;
  double margin = 0;
  int64_t skipped = 0;
  int64_t scaled = wanted;  // the pixels before any are skipped

  int64_t shrinkage() const { return stored - scaled; }
};

// Down, then across.
std::pair<Axis, Axis> axes_of(const Picture& picture, const Frame& frame) {
  const auto along = [&](int64_t stored, int64_t wanted) -> Axis {
    if (frame.shorter_edge > 0) {
      const int64_t scaled = stored * frame.shorter_edge / std::min(picture.height, picture.width);
      return {stored, wanted, static_cast<double>(stored) / scaled, 0, (scaled - wanted) / 2,
              scaled};
    }
    const double step = frame.crop ? std::min(static_cast<double>(picture.height) / frame.height,
                                              static_cast<double>(picture.width) / frame.width)
                                   : static_cast<double>(stored) / wanted;
    const double margin = (stored - wanted * step) / 2;
    if (frame.filter == Filter::kQuick) return {stored, wanted, step, margin};
    // Pillow has the ends of what it keeps as floats, which decides how ties round.
    const float first = frame.crop ? static_cast<float>(margin) : 0;
    const float kept = static_cast<float>(stored - margin) - first;
    return {stored, wanted, static_cast<double>(kept) / wanted, first};
  };
  return {along(picture.height, frame.height), along(picture.width, frame.width)};
}

// A triangle, or Keys's cubic with a = -0.5.
double filter_weight(Filter filter, double x) {
  if (filter != Filter::kBicubic) return std::max(0.0, 1 - x);
  if (x < 1) return (1.5 * x - 2.5) * x * x + 1;
  return x < 2 ? (((x - 5) * x + 8) * x - 4) * -0.5 : 0;
}

// The stored pixels along one axis that make a new one.
template <class Weight>
struct Taps {
  int64_t first = 0;
  std::vector<Weight> weights;
};

// The filter widens with the step between new pixels, so that fine detail averages out.
template <class Real>
std::vector<Taps<Real>> taps_for(const Axis& axis, Filter filter) {
  const double width = std::max(1.0, axis.step);
  const double reach = filter == Filter::kBicubic ? 2 * width : width;
  std::vector<Taps<Real>> all(axis.wanted);
  for (int64_t i = 0; i < axis.wanted; ++i) {
    auto& [first, weights] = all[i];
    const double centre = axis.margin + (axis.skipped + i + 0.5) * axis.step;
    first = std::max<int64_t>(0, std::llround(centre - reach));
    const int64_t end = std::min<int64_t>(axis.stored, std::llround(centre + reach));
    for (int64_t at = first; at < end; ++at) {
      weights.push_back(filter_weight(filter, std::abs(at + 0.5 - centre) / width));
    }
    const Real sum = std::accumulate(weights.begin(), weights.end(), Real{0});
    for (Real& weight : weights) weight /= sum;
  }
  return all;
}

constexpr int kFractionBits = 22;
using FixedTaps = std::vector<Taps<int32_t>>;

FixedTaps fixed_taps_for(const Axis& axis, Filter filter) {
  FixedTaps all;
  for (const auto& [first, weights] : taps_for<double>(axis, filter)) {
    std::vector<int32_t> fixed(weights.size());
    std::ranges::transform(weights, fixed.begin(), [](double weight) {
      return std::lround(weight * (1 << kFractionBits));
    });
    all.push_back({first, std::move(fixed)});
  }
  return all;
}

uint8_t level_of(int32_t sum) {
  return std::clamp((sum + (1 << (kFractionBits - 1))) >> kFractionBits, 0, 255);
}

// Of the rows from `top` up to `bottom`.
template <int kChannels>
Picture blend_across(const Picture& picture, const FixedTaps& columns, int64_t top,
                     int64_t bottom) {
  Picture blended = blank(bottom - top, std::ssize(columns), kChannels);
  uint8_t* next = blended.pixels.get();
  for (int64_t y = top; y < bottom; ++y) {
    for (const auto& [first, weights] : columns) {
      std::array<int32_t, kChannels> sums{};
      const uint8_t* pixel = &picture.pixels[(y * picture.width + first) * kChannels];
      for (const int32_t weight : weights) {
#pragma GCC unroll 3
        for (int32_t& sum : sums) sum += weight * *pixel++;
      }
      for (const int32_t sum : sums) *next++ = level_of(sum);
    }
  }
  return blended;
}

// The picture starts at the row `top`.
Picture blend_down(const Picture& picture, const FixedTaps& rows, int64_t top) {
  Picture blended = blank(std::ssize(rows), picture.width, picture.channels);
  uint8_t* next = blended.pixels.get();
  std::vector<int32_t> sums(picture.width * picture.channels);
  for (const auto& [first, weights] : rows) {
    std::ranges::fill(sums, 0);
    const uint8_t* row = &picture.pixels[(first - top) * sums.size()];
    for (const int32_t weight : weights) {
      for (int32_t& sum : sums) sum += weight * *row++;
    }
    next = std::ranges::transform(sums, next, level_of).out;
  }
  return blended;
}

// Two passes in fixed point, with bytes between them. Their order is that of Pillow 13.
void resize_as_pillow(const Picture& picture, const Frame& frame, uint8_t* sample) {
  const auto [down, across] = axes_of(picture, frame);
  const FixedTaps rows = fixed_taps_for(down, frame.filter);
  const FixedTaps columns = fixed_taps_for(across, frame.filter);
  const int64_t top = rows.front().first;
  const int64_t bottom = rows.back().first + std::ssize(rows.back().weights);
  const auto blend = picture.channels == 1 ? blend_across<1> : blend_across<3>;
  const Picture resized = down.shrinkage() > std::max<int64_t>(0, 2 * across.shrinkage())
                              ? blend(blend_down(picture, rows, 0), columns, 0, frame.height)
                              : blend_down(blend(picture, columns, top, bottom), rows, top);
  if (picture.channels == frame.channels) {
    std::copy_n(resized.pixels.get(), frame.bytes(), sample);
  } else {
    for (int64_t i = 0; i < frame.bytes(); ++i) sample[i] = resized.pixels[i / 3];
  }
}

// Rows are blended first, since that runs over long stretches of memory.
template <class Level>
void resize_quickly(const Picture& picture, const Level* levels, const Frame& frame,
                    Level* sample) {
  const auto [down, across] = axes_of(picture, frame);
  const auto columns = taps_for<float>(across, frame.filter);
  const int64_t channels = picture.channels;
  std::vector<float> line(picture.width * channels);
  for (const auto& rows : taps_for<float>(down, frame.filter)) {
    std::ranges::fill(line, 0);
    const Level* row = &levels[rows.first * line.size()];
    for (const float weight : rows.weights) {
      for (float& value : line) value += weight * *row++;
    }
    for (const auto& [first, weights] : columns) {
      for (int64_t channel = 0; channel < frame.channels; ++channel) {
        const float* values = &line[first * channels + channel % channels];
        float sum = std::is_integral_v<Level> ? 0.5F : 0;  // rounds
        for (size_t tap = 0; tap < weights.size(); ++tap)
          sum += weights[tap] * values[tap * channels];
        *sample++ = static_cast<Level>(sum);
      }
    }
  }
}

// Gives false if that leaves it to be resized.
template <class Level>
bool copy_upright(Picture& picture, std::unique_ptr<Level[]>& levels, const Frame& frame,
                  Level* sample) {
  if (picture.channels > frame.channels) make_grey(picture, levels.get());
  if (picture.orientation != 1) turn_upright(picture, levels);
  const bool fits = picture.height == frame.height && picture.width == frame.width &&
                    picture.channels == frame.channels &&
                    frame.shorter_edge <= std::min(frame.height, frame.width);
  if (fits) std::copy_n(levels.get(), frame.bytes(), sample);
  return fits;
}

void round_to_bytes(Picture& picture) {
  picture.pixels = std::make_unique_for_overwrite<uint8_t[]>(picture.levels());
  for (int64_t i = 0; i < picture.levels(); ++i) {
    picture.pixels[i] = std::lrint(std::clamp(picture.reals[i], 0.0F, 1.0F) * 255);
  }
  picture.reals.reset();
}

}  // namespace

Frame frame_of(const Picture& picture) {
  if (picture.orientation >= 5) return {picture.width, picture.height, picture.channels};
  return {picture.height, picture.width, picture.channels};
}

void make_sample(Picture picture, const Frame& frame, uint8_t* sample) {
  if (picture.is_deep) round_to_bytes(picture);
  if (copy_upright(picture, picture.pixels, frame, sample)) return;
  if (frame.filter == Filter::kQuick) {
    resize_quickly(picture, picture.pixels.get(), frame, sample);
  } else {
    resize_as_pillow(picture, frame, sample);
  }
}

void make_sample(Picture picture, const Frame& frame, float* sample) {
  if (!picture.is_deep) {
    std::vector<uint8_t> pixels(frame.bytes());
    make_sample(std::move(picture), frame, pixels.data());
    std::ranges::transform(pixels, sample, [](uint8_t level) { return level / 255.0F; });
  } else if (!copy_upright(picture, picture.reals, frame, sample)) {
    resize_quickly(picture, picture.reals.get(), frame, sample);
  }
}

}  // namespace tenon::data
