// Reading other files than a model was trained on, with the training's preprocessing.
#pragma once

#include "data/dataset.hpp"

namespace tenon {

// Replaces a source's `encoding`, `decimal` and `thousands` by those that `dialect` has.
void set_dialect(tenon_attrs& options, const tenon_attrs& dialect);

// `settings` are those of the run's pinned recipe, whose own files need not exist. Of `trained`,
// only the training split's types and the class names are used. `path` may be in
// any format. The split is named "test", has the training's types, and has targets only if asked.
Split load_new_rows(const Registry& registry, const recipe::DataSettings& settings,
                    const Data& trained, const std::string& path, bool with_targets,
                    int32_t threads, const tenon_attrs& dialect);

// Samples that a program holds, as model.h describes them.
struct GivenItems {
  const char* const* items;
  const size_t* bytes;
  size_t count;
};

// All as load_new_rows, without targets.
Split load_given_texts(const recipe::DataSettings& settings, const Data& trained,
                       const GivenItems& texts, int32_t threads);
Split load_given_csv(const Registry& registry, const recipe::DataSettings& settings,
                     const Data& trained, std::string_view csv, int32_t threads);
Split load_given_images(const Registry& registry, const recipe::DataSettings& settings,
                        const Data& trained, const GivenItems& images, int32_t threads);

}  // namespace tenon
