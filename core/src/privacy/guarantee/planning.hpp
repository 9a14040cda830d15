// From a job's privacy settings to the numbers that its steps use.
#pragma once

#include "data/dataset.hpp"
#include "privacy/mechanism.hpp"

namespace tenon::privacy {

// The job is private.
Mechanism plan_mechanism(const recipe::Job& job, const Data& data, Spent spent);

}  // namespace tenon::privacy
