// The weighted product inside dense, attention and feed-forward layers, with or without LoRA.
#pragma once

#include "layers.hpp"

namespace tenon::layers {

// A layer's options, and then "lora_rank" and "lora_alpha".
std::vector<Option> with_lora(std::vector<Option> options);

// [..., C] to [..., units], with the parameters "weight" and "bias", which start as given. `bias`
// may be empty. With LoRA those two are frozen, and "lora_a" and "lora_b" learn in their place.
Value project(Scope scope, Options options, Value input, Value weight, Value bias);

// The same in the child scope `name`, starting as torch.nn.Linear does.
Value project(Scope scope, Options options, const char* name, Value input, int64_t units,
              bool has_bias);

// With zeros for any padding, since a backend may skip a product's rows of zeros.
inline Value without_padding(Scope scope, Value x) {
  return is_padded(scope, x) ? zero_padding(scope, x) : x;
}

// Uniform within 1 / sqrt(the inputs of `weight`).
Value pytorch_uniform(Value key, const Shape& shape, const Shape& weight);

}  // namespace tenon::layers
