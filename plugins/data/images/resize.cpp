#include "images/resize.hpp"

#include <algorithm>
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
void make_grey(Picture& picture) {
  const uint8_t* rgb = picture.pixels.get();
  for (int64_t i = 0; i < picture.height * picture.width; ++i, rgb += 3) {
    picture.pixels[i] = (19595 * rgb[0] + 38470 * rgb[1] + 7471 * rgb[2] + 32768) >> 16;
  }
  picture.channels = 1;
}

Picture upright(const Picture& stored) {
  const int turn = stored.orientation;
  const bool last_row_first = turn == 3 || turn == 4 || turn == 6 || turn == 7;
  const bool last_column_first = turn == 2 || turn == 3 || turn == 7 || turn == 8;
  const Frame frame = frame_of(stored);
  Picture turned = blank(frame.height, frame.width, frame.channels);
  uint8_t* next = turned.pixels.get();
  for (int64_t y = 0; y < frame.height; ++y) {
    for (int64_t x = 0; x < frame.width; ++x) {
      auto [row, column] = turn >= 5 ? std::pair(x, y) : std::pair(y, x);
      if (last_row_first) row = stored.height - 1 - row;
      if (last_column_first) column = stored.width - 1 - column;
      const int64_t at = (row * stored.width + column) * frame.channels;
      next = std::copy_n(&stored.pixels[at], frame.channels, next);
    }
  }
  return turned;
}

// The stored pixels along one axis that make a new one.
struct Taps {
  int64_t first = 0;
  std::vector<float> weights;
};

// A triangle as wide as the step between new pixels, so that fine detail averages out.
std::vector<Taps> taps_for(int64_t stored, int64_t wanted, double step) {
  const double margin = (stored - wanted * step) / 2;
  const double reach = std::max(1.0, step);
  std::vector<Taps> all(wanted);
  for (int64_t i = 0; i < wanted; ++i) {
    auto& [first, weights] = all[i];
    const double centre = margin + (i + 0.5) * step;
    first = std::max<int64_t>(0, std::llround(centre - reach));
    const int64_t end = std::min<int64_t>(stored, std::llround(centre + reach));
    for (int64_t at = first; at < end; ++at) {
      weights.push_back(std::max(0.0, 1 - std::abs(at + 0.5 - centre) / reach));
    }
    const float sum = std::accumulate(weights.begin(), weights.end(), 0.0F);
    for (float& weight : weights) weight /= sum;
  }
  return all;
}

// Rows are blended first, since that runs over long stretches of memory.
void resize(const Picture& picture, const Frame& frame, uint8_t* sample) {
  double down = static_cast<double>(picture.height) / frame.height;
  double across = static_cast<double>(picture.width) / frame.width;
  if (frame.crop) down = across = std::min(down, across);
  const std::vector<Taps> columns = taps_for(picture.width, frame.width, across);
  const int64_t channels = picture.channels;
  std::vector<float> line(picture.width * channels);
  for (const Taps& rows : taps_for(picture.height, frame.height, down)) {
    std::ranges::fill(line, 0);
    const uint8_t* row = &picture.pixels[rows.first * line.size()];
    for (const float weight : rows.weights) {
      for (float& value : line) value += weight * *row++;
    }
    for (const auto& [first, weights] : columns) {
      for (int64_t channel = 0; channel < frame.channels; ++channel) {
        const float* values = &line[first * channels + channel % channels];
        float sum = 0.5F;  // rounds
        for (size_t tap = 0; tap < weights.size(); ++tap)
          sum += weights[tap] * values[tap * channels];
        *sample++ = static_cast<uint8_t>(sum);
      }
    }
  }
}

}  // namespace

Frame frame_of(const Picture& picture) {
  if (picture.orientation >= 5) return {picture.width, picture.height, picture.channels};
  return {picture.height, picture.width, picture.channels};
}

void make_sample(Picture picture, const Frame& frame, uint8_t* sample) {
  if (picture.channels > frame.channels) make_grey(picture);
  if (picture.orientation != 1) picture = upright(picture);
  if (picture.height == frame.height && picture.width == frame.width &&
      picture.channels == frame.channels) {
    std::copy_n(picture.pixels.get(), frame.bytes(), sample);
  } else {
    resize(picture, frame, sample);
  }
}

}  // namespace tenon::data
