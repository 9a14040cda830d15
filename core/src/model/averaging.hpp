// Weight averaging, as a transform of a step's assignments.
//
// The average takes the variable's own name, and training works on an unaveraged copy. So
// evaluation, saving and checkpoints need not know of it.
#pragma once

#include "model/builder.hpp"

namespace tenon::model {

// In the program that initialises: adds a copy of each variable that training may change, among
// those that `builder` has declared.
void start_averages(const Builder& builder, Variables& variables);

// Moves each average the scalar `share` of the way to its copy's next value.
void average(Assignments& assignments, const Variables& variables, Value share);

}  // namespace tenon::model
