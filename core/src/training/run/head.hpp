// Checking that a pretrained model suits the data, and sizing its new head for the targets.
#pragma once

#include "data/dataset.hpp"

namespace tenon::training {

void fit_head(recipe::Job& job, const Data& data);

}  // namespace tenon::training
