// How the commands show a privacy guarantee.
#pragma once

#include "job.hpp"

namespace tenon::app {

// To four digits, and never rounded down.
std::string format_epsilon(double epsilon);

// Each takes a report's "privacy" object.
void print_privacy_plan(const Json& privacy);
void print_guarantee(const Json& privacy);

// The public size that stands for a secret number of rows.
std::string size_of(const Json& privacy);

}  // namespace tenon::app
