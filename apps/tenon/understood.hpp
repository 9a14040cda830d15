// Telling the user what a job has made of its files.
#pragma once

#include "job.hpp"

namespace tenon::app {

// From the report's "understood": the inputs, the columns, the targets and the test set.
void print_understood(const Json& understood);

}  // namespace tenon::app
