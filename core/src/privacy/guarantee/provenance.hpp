// What a private run starts from must not have been computed from its rows without noise.
#pragma once

#include "data/dataset.hpp"
#include "model/weight_store.hpp"

namespace tenon::privacy {

// Fails if the source left a setting to the rows, or if a plain run wrote one into the recipe and
// nobody has declared it public.
void require_public_settings(const tenon_recipe& recipe, const recipe::Job& job, const Data& data);

// Fails if Tenon trained them without a guarantee, and nobody has declared them public.
void require_public_weights(const model::WeightStore& store, const recipe::Job& job);

}  // namespace tenon::privacy
