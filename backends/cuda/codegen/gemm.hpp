// Calls of device_code/gemm.cuh. A product and its epilogue have their launches to themselves.
#pragma once

#include "codegen/gemm_plan.hpp"
#include "codegen/units.hpp"

namespace tenon::cuda {

// Beyond what `can_follow` asks.
bool can_follow_gemm(Node matmul, Node loop, const Target& target);

// They run one after another.
std::vector<Part> gemm_parts(const Unit& unit, const Target& target, Arguments& arguments);

}  // namespace tenon::cuda
