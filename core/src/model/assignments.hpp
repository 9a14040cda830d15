// The next values of a step's variables, before they are written into its graph.
//
// Layers and optimizers only propose values. Averaging, the ranks' agreement and a private step's
// condition each transform this list, and need nothing of the components.
#pragma once

#include "model/variables.hpp"
#include "tenon/ops.hpp"

namespace tenon::model {

struct Assignment {
  const Variable* variable;
  std::string state;
  Value value;
  std::string author{};  // the title of the component that asked, if one did
};

using Assignments = std::vector<Assignment>;

// Variables keep their values where the scalar `condition` is zero.
inline void only_if(Assignments& assignments, Value condition) {
  for (Assignment& one : assignments) {
    const Value now = state(condition.graph(), one.state, one.value.dtype(), one.value.shape());
    one.value = select(condition, one.value, now);
  }
}

inline void commit(const Assignments& assignments) {
  for (const Assignment& one : assignments) assign(one.state, one.value);
}

}  // namespace tenon::model
