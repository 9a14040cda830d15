// What a job would do: each layer's shape, parameters and kernels, and the plan of its memory.
#pragma once

#include "training/programs/programs.hpp"

namespace tenon::training {

// JSON with the keys "layers", "other_kernels" and "memory": see docs/command.md.
std::string describe_plan(const Programs& programs, const Task& task);

}  // namespace tenon::training
