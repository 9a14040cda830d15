// A processor rearranges the right operand of every product. Where that is a large weight and the
// rows are few, x w' is quicker as (w x')', which reads the weight as it lies.
#pragma once

#include "tenon/graph.hpp"

namespace tenon::inference {

// Emits what `result` depends on into another graph, with such products turned. Gives `result`
// itself if it has none.
Value with_turned_products(Value result, Graph into);

}  // namespace tenon::inference
