// Convolutions' weight gradients for each sample, or for each set of images.
#pragma once

#include "codegen/part.hpp"

namespace tenon::cuda {

inline bool is_filter_gradients(Node node) {
  return node.op() == "tenon.batched_conv2d_weight_gradient";
}
bool can_multiply_filters(Node node, tenon_precision precision);
std::vector<Part> filter_gradients_parts(Node node, const Target& target, Arguments& arguments);

}  // namespace tenon::cuda
