// Mixed precision. Loops compute in f32 whatever they load, so this pass only chooses which values
// would be stored as bf16, and casts the operands of kernels.
#pragma once

#include "compiler/passes/lower.hpp"

namespace tenon {

// The bf16 value of which this one is a cast and perhaps a reshape, or null.
tenon_value* before_widening(tenon_value* value);

// At any precision: a gather from cast(table), where the table is bf16, reads the table itself.
void gather_before_widening(Lowered& program);

// A kernel whose operand is cast(w), where w is bf16 already, reads w itself. With
// `mixed_matmul`, so does a wide product if both its operands are bf16, which changes no value.
void cast_to_bf16(Lowered& program, bool mixed_matmul);

}  // namespace tenon
