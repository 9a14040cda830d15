// Matrices [to, from] that scale one axis of an image. Pixel i has its centre at i + 1/2.
#pragma once

#include "tenon/ops.hpp"

namespace tenon::layers {

// As Pillow: the filter widens when it shrinks, and leaves out what lies beyond the edges.
Value pillow_weights(Graph graph, int64_t from, int64_t to, bool is_bicubic);

// As PyTorch's bicubic `interpolate`, without antialiasing: the edges' pixels repeat.
Value pytorch_bicubic_weights(Graph graph, int64_t from, int64_t to);

}  // namespace tenon::layers
