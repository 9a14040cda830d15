// Sizing a pretrained model's new head for the data's targets.
#pragma once

#include "data/dataset.hpp"

namespace tenon::training {

void fit_head(recipe::Job& job, const Data& data);

}  // namespace tenon::training
