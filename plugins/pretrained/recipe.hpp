// A pretrained model as a recipe of ordinary layers.
#pragma once

#include "model.hpp"

namespace tenon::pretrained {

constexpr const char* kHeadLayer = "head.output";
constexpr const char* kPoolingLayer = "pooling";

// TOML, as tenon_model_source gives it.
std::string write_recipe(const Model& model);

}  // namespace tenon::pretrained
