// A processor rearranges the right operand of every product. Where that is a large weight and the
// rows are few, x w' is quicker as (w x')', which reads the weight as it lies.
#pragma once

#include "tenon/graph.hpp"

namespace tenon::inference {

// Emits what `result` depends on into another graph, with such products transposed. Gives `result`
// itself if it has none.
Value with_transposed_products(Value result, Graph into);

}  // namespace tenon::inference
