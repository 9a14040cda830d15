// Groups the primitives into as few loops as is worth it, and gives every result its storage.
#pragma once

#include "compiler/passes/lower.hpp"

namespace tenon {

struct Storage {
  size_t bytes = 0;
  std::string state;  // empty for a temporary
};

// Afterwards the program holds only loops and nodes with kernels, in an order in which each state
// is read before it is overwritten. Gives the storages that `tenon_value::storage` numbers.
std::vector<Storage> fuse(Lowered& program, int64_t max_fused_reduction);

}  // namespace tenon
