// What mpirun or srun says about this process, before any library is loaded.
#pragma once

#include <cstdint>
#include <string>

namespace tenon::ranks {

struct Launch {
  int32_t rank = 0;
  int32_t count = 1;
  const char* variable = "";  // the one that gave the count
};

Launch read_launch();

// TENON_COLLECTIVES: the plugin that must carry the tensors, "none", or empty for Tenon's choice.
std::string wanted_collectives();

}  // namespace tenon::ranks
