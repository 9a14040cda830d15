// Turning a decoded picture into a sample.
#pragma once

#include "decode/decode.hpp"

namespace tenon::data {

struct Frame {
  int64_t height = 0;
  int64_t width = 0;
  int64_t channels = 0;
  bool crop = false;  // keeps the proportions, and cuts off what is over on both sides

  int64_t bytes() const { return height * width * channels; }
};

// The picture's size once it is upright.
Frame frame_of(const Picture& picture);

// Turns it upright, converts its colours and resizes it, as Pillow's bilinear filter does.
void make_sample(Picture picture, const Frame& frame, uint8_t* sample);

}  // namespace tenon::data
