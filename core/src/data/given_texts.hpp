// A program's texts for training: as samples, and as the names of classes.
#pragma once

#include "data/dataset.hpp"
#include "tenon/train.h"

namespace tenon {

// Sets the inputs of `split`, which is one of the data's, and a language model's targets. Messages
// call the texts `origin`.
void read_texts(Data& data, Split& split, const tenon_texts* texts, const std::string& origin,
                const recipe::DataSettings& settings, int32_t threads);

// Takes the names from the recipe's `classes`, and renumbers the targets if `labels` has them in
// another order. Without that key they are settled from `labels`, which may be null.
void name_classes(Data& data, const tenon_texts* labels, const recipe::DataSettings& settings);

}  // namespace tenon
