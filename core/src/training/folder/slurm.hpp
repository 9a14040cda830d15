// The Slurm job that this process is a part of.
#pragma once

#include "base/run_files/summary.hpp"

namespace tenon::runs {

// Null outside a job.
Json describe_slurm_job();

}  // namespace tenon::runs
