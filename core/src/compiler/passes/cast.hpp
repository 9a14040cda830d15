// Mixed precision. Loops compute in f32 whatever they load, so this pass only chooses which values
// would be stored as bf16, and casts the operands of kernels.
#pragma once

#include "compiler/passes/lower.hpp"

namespace tenon {

// At any precision: a gather from cast(table), where the table is bf16, reads the table itself.
void gather_before_widening(Lowered& program);

// A kernel whose operand is cast(w), where w is bf16 already, reads w itself.
void cast_to_bf16(Lowered& program);

}  // namespace tenon
