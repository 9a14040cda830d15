// The number that stands for a private data set's rows, whose own count is a secret.
#pragma once

#include "data/dataset.hpp"
#include "privacy/mechanism.hpp"

namespace tenon::privacy {

// Sets the mechanism's `rows` and `rows_from`. Where no size is public, it makes a noisy count and
// adds that to `spent`, unless the run has one.
void find_public_size(const recipe::Job& job, const Data& data, Mechanism& mechanism);

}  // namespace tenon::privacy
