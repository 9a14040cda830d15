// Windows that slide over images, or along sequences, which then count as images of one row.
#pragma once

#include "layers.hpp"
#include "tenon/images.hpp"

namespace tenon::layers {

// An option that is one number. For images it may be two, for rows and columns. A sequence's only
// row gets `neutral`.
Shape read_sides(Options options, const char* name, Value input, int64_t neutral);

// [N, T, C] becomes [N, 1, T, C], and images stay as they are.
Value as_images(Value input);
// The way back, for a result of `input`.
Value like_input(Value images, Value input);

// Each shape is {rows, columns}.
struct Window : Sliding {
  // Reads "kernel", "stride" (the kernel, if absent), "padding", and any "dilation" and "groups".
  Window(Options options, Value input);

  Shape kernel;
  Shape extra{0, 0};  // zeros at the far ends, which "same" needs where a span is even

  int64_t span(int axis) const { return (kernel[axis] - 1) * dilation[axis] + 1; }
  void require_fit(Value input) const;
  // I32 [N]: the windows that sequences of these lengths have without their padding.
  Value counts(Value lengths) const;
};

}  // namespace tenon::layers
