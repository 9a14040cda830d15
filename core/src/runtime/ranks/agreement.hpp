// Making sure that the ranks were given one job.
#pragma once

#include "runtime/ranks/world.hpp"

namespace tenon::ranks {

// Takes values by name. Every rank fails alike, with the first that differs from rank 0's.
void require_same(const std::map<std::string, std::string>& own);

}  // namespace tenon::ranks
