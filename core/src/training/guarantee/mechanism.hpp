// From a job's privacy settings to the numbers that its steps use.
#pragma once

#include "training/steps/workload.hpp"

namespace tenon::training {

// `job` is private. Fails if its settings don't suit the data.
Mechanism plan_mechanism(const recipe::Job& job, const Data& data, privacy::Spent spent = {});

}  // namespace tenon::training
