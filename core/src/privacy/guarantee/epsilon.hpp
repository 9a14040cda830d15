// The epsilon of all that a private run releases.
#pragma once

#include "privacy/mechanism.hpp"

namespace tenon::privacy {

// For the steps in `phases`, the metrics that they pay for, and the count. Infinite where the
// samplers' distance from the ideal does not fit in delta.
double total_epsilon(const Mechanism& mechanism, const NoisyCount& count, const Phases& phases);

}  // namespace tenon::privacy
