// The key `reading` of [data]: the version of the rules by which a source reads its files. A source
// that has changed its rules since Tenon 1.0 declares that option, and a run keeps its value.
#pragma once

#include "recipe/job.hpp"

namespace tenon::recipe {

constexpr const char* kReading = "reading";
// That of Tenon 1.0, whose runs do not have the key.
constexpr int64_t kFirstReading = 1;

// Whether it is the recipe.toml that a run has stored, and still lies in that run's folder.
bool is_stored_with_run(const tenon_recipe& recipe);

// Gives the source the reading of the run that stored the recipe `root`.
void keep_reading(const Setting& root, DataSettings& data);

}  // namespace tenon::recipe
