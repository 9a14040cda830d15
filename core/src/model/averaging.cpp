#include "model/averaging.hpp"

namespace tenon::model {

void start_averages(const Builder& builder, Variables& variables) {
  for (const auto& [name, initial] : builder.declared()) {
    Variable& variable = variables.at(name);
    if (!variable.is_saved() || variable.frozen) continue;
    variable.averaged = true;
    const Variable copy = variable.unaveraged();
    require(variables.try_emplace(copy.name, copy).first->second.owner == variable.owner,
            "another component has a variable called '", copy.name, "' too");
    assign(copy.state(), initial);
  }
}

void average(Assignments& assignments, const Variables& variables, Value share) {
  std::map<std::string, Value> next;
  for (const Assignment& one : assignments) next[one.state] = one.value;
  for (const auto& [name, variable] : variables) {
    if (!variable.averaged) continue;
    const auto read = [&](const std::string& from) {
      return state(share.graph(), from, variable.dtype, variable.shape);
    };
    const std::string trained = variable.training_state();
    const Value latest = next.contains(trained) ? next.at(trained) : read(trained);
    const Value mean = read(variable.state());
    assignments.push_back({&variable, variable.state(),
                           select(less(share, 1), mean + (latest - mean) * share, latest)});
  }
}

}  // namespace tenon::model
