// Turning a decoded picture into a sample.
#pragma once

#include "decode/decode.hpp"

namespace tenon::data {

// kQuick, for `reading = 1`, is bilinear and rounds only once. The others give exactly Pillow's
// pixels.
enum class Filter : uint8_t { kQuick, kBilinear, kBicubic };

struct Frame {
  int64_t height = 0;
  int64_t width = 0;
  int64_t channels = 0;
  bool crop = false;         // keeps the proportions, and cuts off what is over on both sides
  int64_t shorter_edge = 0;  // if not 0, it is scaled to that first, and its centre is the frame
  Filter filter = Filter::kQuick;

  int64_t bytes() const { return height * width * channels; }
};

// The picture's size once it is upright.
Frame frame_of(const Picture& picture);

// Turns it upright, converts its colours and resizes it.
void make_sample(Picture picture, const Frame& frame, uint8_t* sample);
// The same as reals from 0 to 1, which keep every bit of a deep picture.
void make_sample(Picture picture, const Frame& frame, float* sample);

}  // namespace tenon::data
