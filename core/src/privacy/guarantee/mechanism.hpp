// From a job's privacy settings to the numbers that its steps use.
#pragma once

#include "training/steps/workload.hpp"

namespace tenon::training {

// The job is private, and its data is loaded. Sets the mechanism, and lowers a default delta.
void plan_mechanism(Workload& work, privacy::Spent spent);

}  // namespace tenon::training
