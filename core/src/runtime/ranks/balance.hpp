// Choosing each rank's share.
#pragma once

#include <functional>

#include "runtime/ranks/division.hpp"
#include "tenon/session.hpp"

namespace tenon::ranks {

// This rank's time for the job's work on that many samples.
using Trial = std::function<double(int64_t samples)>;

// By TENON_SHARES if that is set; else, where the devices differ and there is a `trial`, by their
// speeds on about their shares of `total` samples; else equally.
Division balance(const tenon_device& device, int64_t total, const Trial& trial);

// For trials: the seconds that one run takes. `work` makes that many, and waits for them.
double time_work(const std::function<void(int64_t runs)>& work);
double time_program(const Session& session, tenon_program* program);

}  // namespace tenon::ranks
