// What a job has made of its files, for the user to check before it starts.
#pragma once

#include "base/run_files/summary.hpp"
#include "training/steps/task.hpp"

namespace tenon::training {

// The report's "understood". A private job gets here only if no row has settled any of it.
runs::Json describe_understood(const Task& task);

}  // namespace tenon::training
