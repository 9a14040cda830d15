// Where this rank runs on its machine, from which its device and its threads follow.
#pragma once

#include <cstdint>
#include <string>

namespace tenon::ranks {

struct Placement {
  std::string machine;
  int32_t local_rank = 0;
  int32_t local_count = 1;
  int32_t cores = 1;         // that it may run on
  int32_t core_sharers = 1;  // the ranks, itself too, that may run on any of them

  // Its part of the threads that a backend would take in a process of its own.
  int32_t threads(int32_t allowed) const;
};

// Asks the other ranks.
Placement find_placement();

}  // namespace tenon::ranks
