// Checking that a pretrained model suits the data, and sizing its new head for the targets.
#pragma once

#include "data/dataset.hpp"

namespace tenon::training {

// A private job may not count them from its rows, and fails with `advice`.
int64_t count_classes(const recipe::Job& job, const Data& data, const char* advice);

void fit_head(recipe::Job& job, const Data& data);

}  // namespace tenon::training
