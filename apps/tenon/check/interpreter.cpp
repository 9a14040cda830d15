#include "check/interpreter.hpp"

#include "check/reference/reference.hpp"
#include "check/trial.hpp"

namespace tenon::conformance {
namespace {

constexpr std::string_view kStandard = "tenon.";

bool narrows_bits(Node node) {
  const std::string_view op = node.op();
  return (op == "tenon.uniform" || op == "tenon.mod" || op == "tenon.cast") &&
         node.input(0).dtype() == TENON_I64;
}

bool uses_reference(Node node) {
  const std::string_view op = node.op();
  // Float64 cannot hold the keys of its dropout, but its decomposition draws from them.
  if (op.starts_with("tenon.attention") && node.inputs().back().dtype() == TENON_I64) return false;
  return op.starts_with(kStandard) && has_reference(std::string(op.substr(kStandard.size())));
}

}  // namespace

Interpreter::Interpreter(Graph graph) : graph_(graph) {
  for (const Node node : nodes_of(graph)) {
    if (node.op() != "tenon.assign") continue;
    assigned_[node.attrs().string("name")] = node.input(0);
    visit(node.input(0), 0);
  }
  for (const auto& [name, value] : drawn_) assign(name, value);
}

Node Interpreter::producer(Value value) {
  for (; const tenon_node* node = tenon_graph_node(graph_.get(), nodes_seen_); ++nodes_seen_) {
    for (const Value output : Node(node).outputs()) producers_.emplace(output.get(), node);
  }
  return producers_.at(value.get());
}

void Interpreter::visit(Value value, int depth) {
  constexpr int kDeepest = 32;
  const Node node = producer(value);
  if (!visited_.insert(node.get()).second) return;
  if (narrows_bits(node)) {
    drawn_.emplace(text("drawn ", drawn_.size()), value);
    return;
  }
  for (const Value input : node.inputs()) visit(input, depth);
  Step step{node, {}};
  const std::string_view op = node.op();
  if (op != "tenon.state" && !uses_reference(node)) {
    require(depth < kDeepest, "the decomposition of ", op, " never ends");
    std::vector<tenon_value*> results(node.outputs().size());
    const tenon_status status = tenon_node_decompose(node.get(), results.data());
    if (status == TENON_ERROR_UNSUPPORTED) {
      obstacle_ = text(host->last_error(), ", so nothing says what its results should be");
      return;
    }
    check(status);
    step.stand_ins.assign(results.begin(), results.end());
    for (const Value result : step.stand_ins) visit(result, depth + 1);
  }
  steps_.push_back(std::move(step));
}

StateValues Interpreter::evaluate(const StateValues& start, Known& known) const {
  for (const auto& [node, stand_ins] : steps_) {
    Tensors results;
    if (node.op() == "tenon.state") {
      results = {start.at(node.attrs().string("name"))};
    } else if (!stand_ins.empty()) {
      for (const Value result : stand_ins) results.push_back(known.at(result.get()));
    } else {
      std::vector<const Tensor*> inputs;
      for (const Value input : node.inputs()) inputs.push_back(&known.at(input.get()));
      const std::string op(node.op().substr(kStandard.size()));
      for (Expected& result : evaluate_reference(op, node.attrs(), inputs).results) {
        results.push_back(std::move(result));
      }
    }
    for (size_t i = 0; i < results.size(); ++i) {
      known.try_emplace(node.output(i).get(), std::move(results[i]));
    }
  }
  StateValues states;
  for (const auto& [name, value] : assigned_) states[name] = known.at(value.get());
  return states;
}

StateValues Interpreter::run(const StateValues& start, const StateValues& drawn) {
  held_.clear();
  for (const auto& [name, value] : drawn_) held_[value.get()] = drawn.at(name);
  Known known = held_;
  StateValues states = evaluate(start, known);
  for (const auto& [node, stand_ins] : steps_) {
    const Values outputs = node.outputs();
    size_t first_held = outputs.size();
    if (node.op() == "tenon.stop_gradient") first_held = 0;
    if (node.op() == "tenon.normalize") first_held = 1;
    for (size_t i = first_held; i < outputs.size(); ++i) {
      held_[outputs[i].get()] = known.at(outputs[i].get());
    }
  }
  return states;
}

StateValues Interpreter::run_nearby(const StateValues& start) const {
  Known known = held_;
  return evaluate(start, known);
}

}  // namespace tenon::conformance
