// How the commands show an audit.
#pragma once

#include "job.hpp"

namespace tenon::app {

// Both take a run's report, and do nothing unless it has an audit.
void print_audit(const Json& report);
void require_passed_audit(const Json& report);

}  // namespace tenon::app
