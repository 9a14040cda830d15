// Whether a complete run's files need to be written again from its checkpoint.
#pragma once

#include "training/run/trainer.hpp"

namespace tenon::training {

// False if the weights, the metrics, the recipe or the privacy statement are missing or cut short.
bool has_whole_results(const tenon_trainer& trainer);

}  // namespace tenon::training
