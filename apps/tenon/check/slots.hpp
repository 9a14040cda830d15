// Whether a sample's results keep their bits in any slot of the batch, and beside any other
// samples.
#pragma once

#include "check/tensor.hpp"

namespace tenon::conformance {

// `samples` and `results` name the states with a row for each sample that `run` reads and writes.
// Says what is wrong, or gives an empty text.
std::string dependence_on_batch(const std::function<StateValues(const StateValues&)>& run,
                                const StateValues& start, const std::vector<std::string>& samples,
                                const std::vector<std::string>& results);

}  // namespace tenon::conformance
