// Which pixels and taps meet in a depthwise convolution, as offsets in elements. Its sources are
// the images and its results the windows, but for the input's gradient, which swaps the two.
#pragma once

#include "convolution/convolution.hpp"

namespace tenon::cpu {

struct Stencil {
  explicit Stencil(const Convolution& conv);

  struct Link {
    int64_t source = 0;
    int64_t other = 0;  // the tap of a result's link, or the result of a tap's
  };
  // Links that are evenly spaced.
  struct Run {
    Link first;
    int64_t count = 0;
  };
  struct Axis {
    std::vector<Run> by_result;
    Link step;  // within those
    std::vector<Run> by_tap;
    int64_t stride;  // of the sources within those
  };

  int64_t channels;
  int64_t pitch;       // between taps, in weights that are arranged as [taps, channels]
  int64_t image_size;  // of the sources
  Axis down;
  Axis across;
};

}  // namespace tenon::cpu
