// Depthwise convolutions, and each sample's gradient for other narrow groups.
#pragma once

#include "codegen/part.hpp"

namespace tenon::cuda {

// False where a tile's taps or sources would not fit in registers.
bool is_generated_depthwise(Node node);
// Launches that run one after another.
std::vector<Part> depthwise_parts(Node node, const Target& target, Arguments& arguments);

}  // namespace tenon::cuda
