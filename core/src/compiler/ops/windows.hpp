// The windows that slide over images in convolutions and pools.
#pragma once

#include "compiler/ops/rules.hpp"

namespace tenon::ops {

constexpr Option kKernel{"kernel", TENON_OPTION_INTS, nullptr, "A window's height and width"};
constexpr Option kStride{"stride", TENON_OPTION_INTS, nullptr, "Steps down and across"};
constexpr Option kPadding{"padding", TENON_OPTION_INTS, nullptr, "Rows and columns on each side"};

struct Windows {
  // Checks them against the node's "stride" and "padding", and any "dilation" and "ceil_mode".
  Windows(Node node, Shape image_shape, Shape kernel_shape);

  Shape image;  // [N, H, W, C]
  // Each of these is for the height and the width.
  Shape kernel;
  Shape stride;
  Shape padding;
  Shape dilation;
  Shape count;
  bool overhangs = false;  // the last window of an axis reaches past the padding

  bool is_dilated() const { return dilation != Shape{1, 1}; }
  int64_t taps() const { return kernel[0] * kernel[1]; }
  Shape output_shape(int64_t channels) const { return {image[0], count[0], count[1], channels}; }
  Shape patches_shape() const {
    return {image[0], count[0], count[1], kernel[0], kernel[1], image[3]};
  }

  // [OH, OW, KH, KW]: the row-major pixel under each tap, or a number out of range in the padding.
  Value pixels(Graph graph) const;

  // Both [H, W, A, B]: the windows that cover each pixel, or -1, and the pixel's tap in each.
  struct Cover {
    Value window;
    Value tap;
  };
  Cover cover(Graph graph) const;

  Value unfold(Value x) const;
  Value fold(Value patches) const;
};

// 1 where 0 <= index < length.
Value in_range(Value index, int64_t length);

// With a last axis of length 1.
Value for_all_channels(Value x);

// Gathers from [N, ..., C] along all the axes between, taken as one.
Value gather_pixels(Value x, Value indices);

// [N, OH, OW, KH, KW, C], with minus infinity where `pixels` has no pixel of the images.
Value pool_candidates(Value patches, Value pixels, const Shape& image);
// The gradient for the images of the candidates' maxima.
Value route_to_maxima(Value candidates, const Windows::Cover& cover, Value dy);

}  // namespace tenon::ops
