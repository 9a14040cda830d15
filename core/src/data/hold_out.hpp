// Making a test split of some of the training rows.
#pragma once

#include "data/dataset.hpp"

namespace tenon::training {

// The seed picks that share of the rows' positions.
void hold_out(Data& data, double fraction, int64_t seed);

// Each row goes by a hash of the seed, its values and how many identical rows came before it. So
// one more row moves no other, and either split may be left empty.
void hold_out_by_hash(Data& data, double fraction, int64_t seed);

}  // namespace tenon::training
