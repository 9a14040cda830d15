// The epsilon of all that a private run releases.
#pragma once

#include "training/steps/workload.hpp"

namespace tenon::training {

// For the steps in `phases`, the metrics that they pay for, and the count. Infinite where the
// samplers' distance from the ideal does not fit in delta.
double total_epsilon(const Workload& work, const privacy::NoisyCount& count,
                     const privacy::Phases& phases);

}  // namespace tenon::training
