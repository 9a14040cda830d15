// Lets a device with the fact "skips_padding" leave out a transformer's padding, in groups of rows.
//
// A value is *hollow* if nothing depends on its skipped rows, so that they need not be written.
// That is so where each use is one of these:
// - a node that keeps to rows, and whose result is hollow;
// - a node that ignores padding, such as attention;
// - for a value that is zero there, a product that skips those rows, or a guard that reads them as
//   zero. This pass adds the guards.
// All that combine a value's rows thus see the same numbers, as clipping needs.
#pragma once

#include "compiler/passes/lower.hpp"

namespace tenon {

// Sets `program.hollow`, and tells the products what they can skip.
void skip_padding(Lowered& program, const tenon_device& device, tenon_precision precision);

// Once there are loops, tells those whose results are all hollow, or sums of guarded rows.
void skip_padding_in_loops(Lowered& program);

}  // namespace tenon
