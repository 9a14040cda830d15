// The checks of each kind of offering. docs/check.md says what they show.
#pragma once

#include "check/bench.hpp"
#include "check/examples.hpp"

namespace tenon::conformance {

// With the cases of the table.
void check_standard_op(Bench& bench, const std::string& op);
// A plugin's op, or a layer, loss, metric, optimizer, schedule or clusterer, with its examples.
void check_component(Bench& bench, const Component& component, bool every_input);
Subject check_accountant(const Context& context, const std::string& name);

}  // namespace tenon::conformance
