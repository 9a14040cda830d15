// Groups the primitives into as few loops as is worth it, and gives every result its storage.
//
// 1. materialise.hpp chooses the values that get memory. Each of those is the root of a loop of its
//    own, into which all other values are inlined. So is each assignment.
// 2. A loop merges with those that produce its inputs, and with siblings that read the same input,
//    if they share a domain and no other task has to run between them.
// 3. A root that only its own loop reads is not stored after all.
//
// A softmax of x [N, C] has the roots m = max(x) [N, 1], e = exp(x - m) [N, C], s = sum(e) [N, 1]
// and y = e / s [N, C]. All fit the domain [N, reduced C]. Where C is at most
// `max_fused_reduction`, they become one loop that reads x and writes y. Longer rows need a new
// loop after each reduction.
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
