// Calls of device_code/attention.cuh. Each op has its launches to itself.
#pragma once

#include "codegen/part.hpp"

namespace tenon::cuda {

inline bool is_attention(Node node) {
  return node.op() == "tenon.attention" || node.op() == "tenon.attention_gradient";
}

// Otherwise the op runs as its decomposition.
bool can_fuse_attention(Node node, const Target& target);

// They run one after another.
std::vector<Part> attention_parts(Node node, tenon_precision precision, Arguments& arguments);

}  // namespace tenon::cuda
