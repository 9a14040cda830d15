#include "check/trial.hpp"

#include "check/compare.hpp"

namespace tenon::conformance {
namespace {

// Other inputs that are as valid, for any range or bound that the first keep.
StateValues reversed(StateValues states) {
  for (auto& [name, tensor] : states) std::ranges::reverse(tensor.values);
  return states;
}

}  // namespace

tenon_session_options trial_options(tenon_precision precision, bool guards) {
  tenon_session_options options = session_options(precision);
  options.deterministic = 1;
  options.guards = guards ? 1 : 0;
  return options;
}

std::vector<Node> nodes_of(Graph graph) {
  std::vector<Node> nodes;
  while (const tenon_node* node = tenon_graph_node(graph.get(), nodes.size())) {
    nodes.emplace_back(node);
  }
  return nodes;
}

StateValues states_of(Graph graph) {
  StateValues states;
  for (const Node node : nodes_of(graph)) {
    if (node.op() != "tenon.state" && node.op() != "tenon.assign") continue;
    const Value value = node.op() == "tenon.state" ? node.output() : node.input(0);
    states[node.attrs().string("name")] = {value.shape(), {}, value.dtype()};
  }
  return states;
}

StateValues run_from(const Session& session, tenon_program* program, const StateValues& states,
                     const StateValues& start, int64_t times) {
  constexpr double kStale = 77;
  for (auto [name, tensor] : states) {
    const auto given = start.find(name);
    if (given == start.end()) tensor.values.assign(element_count(tensor.shape), kStale);
    write_tensor(session, name, given == start.end() ? tensor : given->second);
  }
  session.run(program, times);
  StateValues results;
  for (const auto& [name, tensor] : states) {
    results[name] = read_tensor(session, name, tensor.dtype, tensor.shape);
  }
  return results;
}

CompiledGraph::CompiledGraph(const Bench& bench, Graph graph, const tenon_session_options& options)
    : session_(bench.device(), options), program_(session_.compile(graph)) {}

StateValues CompiledGraph::run(const StateValues& states, const StateValues& start, int64_t times) {
  if (!std::exchange(allocated_, true)) session_.allocate();
  try {
    return run_from(session_, program_, states, start, times);
  } catch (const Error& error) {
    if (error.status() == TENON_ERROR_MEMORY) throw Overrun(error);
    throw;
  }
}

Trial::Trial(const Bench& bench, Graph graph, tenon_precision precision)
    : states_(states_of(graph)), guarded_(bench, graph, trial_options(precision, true)) {
  for (const Node node : nodes_of(graph)) {
    if (node.op() == "tenon.assign") assigned_.insert(node.attrs().string("name"));
  }
  if (bench.records()) replayed_.emplace(bench, graph, trial_options(precision, false));
}

// Other inputs come between, so that a kernel or a recording that keeps a result shows.
StateValues Trial::examine(const StateValues& start, const Notes& notes, int64_t times) {
  const StateValues others = reversed(start);
  StateValues first = run(start, times);
  const StateValues between = run(others, times);
  StateValues inputs = start;
  std::erase_if(inputs, [&](const auto& state) {
    return !states_.contains(state.first) || assigned_.contains(state.first);
  });
  for (auto& [name, tensor] : inputs) {
    for (double& value : tensor.values) value = round_to(tensor.dtype, value);
  }
  const std::string changed = different_bits(inputs, first);
  notes.judge("guards", changed.empty() ? "" : "a kernel wrote to an input: " + changed);
  const std::string again = different_bits(first, run(start, times));
  notes.judge("repeat", again.empty() ? "" : again + " between two runs on the same inputs");
  if (!replayed_) return first;

  std::string fault;
  try {
    fault = different_bits(between, replayed_->run(states_, others, times));
    if (fault.empty()) fault = different_bits(first, replayed_->run(states_, start, times));
    if (!fault.empty()) fault += " between a replayed run and a plain one";
  } catch (const Error& error) {
    fault = error.what();
  }
  notes.judge("replay", fault);
  return first;
}

}  // namespace tenon::conformance
