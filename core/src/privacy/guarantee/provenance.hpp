// What a private run starts from must not have been computed from its rows without noise.
#pragma once

#include "base/safetensors.hpp"
#include "training/steps/workload.hpp"

namespace tenon::training {

// Fails if the source left a setting to the rows, or if a plain run wrote one into the recipe and
// nobody has declared it public.
void require_public_settings(const tenon_recipe& recipe, const Workload& work);

// Fails if Tenon trained them without a guarantee, and nobody has declared them public.
void require_public_weights(const files::SafetensorsFile& weights, const recipe::Job& job);

}  // namespace tenon::training
