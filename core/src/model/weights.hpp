// Moving a model's parameters and buffers between a session and a file in PyTorch's order.
#pragma once

#include "base/safetensors.hpp"
#include "model/variables.hpp"
#include "recipe/patterns.hpp"
#include "tenon/session.hpp"

namespace tenon::model {

// By state, and in the order of the variables' own axes.
using Weights = std::map<std::string, std::vector<float>>;

// The file must fit, as for match_tensors. Marks the variables that are `skipped`.
Weights read_weights(const files::SafetensorsFile& file, Variables& variables,
                     const recipe::Patterns& skipped = {});

std::vector<float> in_file_order(const Variable& variable, const std::vector<float>& values);

// Those that a file holds. It reuses the memory that `weights` has.
void download_weights(const Session& session, const Variables& variables, Weights& weights);

// The bytes of a safetensors file.
std::string encode_weights(const Weights& weights, const Variables& variables);
std::string encode_weights(const Session& session, const Variables& variables);

}  // namespace tenon::model
