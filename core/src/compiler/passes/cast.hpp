// Mixed precision. Loops compute in f32 whatever they load, so this pass only chooses which values
// would be stored as bf16, and casts the operands of kernels.
#pragma once

#include "compiler/passes/lower.hpp"

namespace tenon {

void cast_to_bf16(Lowered& program);

}  // namespace tenon
