// How the weights of dense and convolutional layers start.
#pragma once

#include "layers.hpp"

namespace tenon::layers {

constexpr Option kInit{.name = "init",
                       .kind = TENON_OPTION_TEXT,
                       .fallback = "\"pytorch\"",
                       .help = "How the weights start",
                       .choices = "pytorch|glorot|he|normal|identity|zeros"};

// The first axis of `shape` falls into `groups`.
Value initial_weight(Scope scope, Options options, const Shape& shape, int64_t groups = 1);
// Empty if there is none.
Value initial_bias(Scope scope, Options options, const Shape& weight, int64_t outputs);

}  // namespace tenon::layers
