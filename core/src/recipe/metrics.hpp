// The metrics that [test] lists.
#pragma once

#include "recipe/resolver.hpp"

namespace tenon::recipe {

// The job has its loss.
void read_metrics(const Setting& test, const Registry& registry, Resolver& resolver, Job& job);

}  // namespace tenon::recipe
