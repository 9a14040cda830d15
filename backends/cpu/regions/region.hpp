// Nodes that run with no barrier between them, because each thread reads only what it wrote itself
// or what was there before. It takes its rows, or its columns, through all of them.
#pragma once

#include <map>
#include <set>

#include "regions/split.hpp"

namespace tenon::cpu {

struct Region {
  struct Member {
    Node node;
    Split split;
    size_t chain;  // members that depend on each other have the same number
  };
  std::vector<Member> members;  // in a valid order
  std::set<int64_t> hidden;     // storages that no other task touches, and that get no memory
};

// Merges each region's nodes, and gives the regions by their first node.
using Regions = std::map<const tenon_node*, Region>;
Regions claim_regions(Plan plan, int threads);

KernelPointer region_kernel(const Region& region, bool data_independent, ThreadPool& pool);

}  // namespace tenon::cpu
