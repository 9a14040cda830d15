// A recipe without [model] takes what it lacks from a built-in starter that suits its data.
#pragma once

#include "recipe/job.hpp"

namespace tenon::recipe {

struct Starter {
  std::string name = "numbers";  // or "texts" or "images"
  int64_t outputs = 1;
  std::string loss{};             // empty for the default
  std::optional<int64_t> rows{};  // for training; absent where they are a secret
  bool has_large_images = false;
};

bool needs_starter(const tenon_recipe& recipe);
// The recipe's own keys stay.
tenon_recipe with_starter(tenon_recipe recipe, const Starter& starter);

}  // namespace tenon::recipe
