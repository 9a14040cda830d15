#pragma once

#include <cstdint>
#include <functional>

namespace tenon::data {

// Runs the jobs 0 to count - 1 on at most `threads`, which is 0 for as many as are allowed. The
// first in that order that fails ends the work, and its failure is passed on.
void run_in_parallel(int32_t threads, size_t count, const std::function<void(size_t)>& job);

}  // namespace tenon::data
