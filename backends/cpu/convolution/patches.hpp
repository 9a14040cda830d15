// The patches of a few images, as a matrix that is never unfolded.
#pragma once

#include "convolution/convolution.hpp"
#include "products/multiply.hpp"

namespace tenon::cpu {

// Element k of patch i lies at `starts[i] + taps[k]` in the canvas: the images with their padding.
// That is for the first group, and each later one starts its channels further on.
struct Patches {
  Patches(const Convolution& conv, int64_t images);

  // Without padding, the images are their own canvas.
  bool needs_canvas() const { return conv.padding != Extent{0, 0}; }
  // In elements. A run is a part of a patch that lies in one piece: a row, or else a tap.
  int64_t run_size() const { return conv.patch_size() / std::ssize(runs); }
  int64_t row_size() const { return conv.padded().columns * conv.channels; }
  int64_t image_size() const { return conv.padded().rows * row_size(); }
  int64_t canvas_size() const { return needs_canvas() ? images * image_size() : 0; }

  // Gives the canvas of `count` images. The padding in `canvas` is left as it is.
  const float* paint(const float* x, int64_t count, float* canvas) const;
  // Copies the images out of `canvas`.
  void crop(const float* canvas, int64_t count, float* x) const;

  Convolution conv;
  int64_t images;
  Offsets starts;
  Offsets runs;  // where each starts
  Offsets taps;
};

}  // namespace tenon::cpu
