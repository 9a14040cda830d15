// Which of a file's tensors is which of a model's variables.
#pragma once

#include "model/variables.hpp"
#include "model/weight_store.hpp"
#include "recipe/patterns.hpp"
#include "recipe/pretrained.hpp"

namespace tenon::model {

// The file's name for each saved variable. The file must hold exactly these, apart from integer
// scalars and from what `skipped` matches, which is left out on both sides.
std::map<std::string, std::string> match_tensors(const WeightStore& file,
                                                 const Variables& variables,
                                                 const recipe::Patterns& skipped);

// The same by a model source's table. The variables that it leaves out get no name.
std::map<std::string, std::string> match_tensors(
    const WeightStore& file, const Variables& variables,
    const std::map<std::string, recipe::StoredTensor>& table);

}  // namespace tenon::model
