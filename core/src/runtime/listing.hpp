// A compiled program as text, for whoever tunes a pass or a backend.
#pragma once

#include "compiler/passes/fuse.hpp"

namespace tenon {

// A line for each node, numbered by task, with what it reads and writes.
std::string listing(const std::vector<NodeList>& tasks, const std::vector<Storage>& storages);

}  // namespace tenon
