#include "translator.hpp"

namespace tenon::onnx {

std::vector<Node> ancestors(ExportJob job, Value value, const std::function<bool(Node)>& skip) {
  std::map<int64_t, Node> by_number;
  for (Values pending{value}; !pending.empty();) {
    const Node node = job.node_of(pending.back());
    pending.pop_back();
    if (skip(node) || !by_number.emplace(job.number_of(node), node).second) continue;
    for (const Value input : node.inputs()) pending.push_back(input);
  }
  std::vector<Node> nodes;
  nodes.reserve(by_number.size());
  for (const auto& [number, node] : by_number) nodes.push_back(node);
  return nodes;
}

Translator::Translator(ExportJob job, std::string input, int64_t batch, Rule read_state)
    : TensorWriter(std::move(input), batch), job_(job) {
  rules_["tenon.state"] = std::move(read_state);
  add_pointwise_rules(rules_);
  add_shape_rules(rules_);
  add_arithmetic_rules(rules_);
  add_image_rules(rules_);
  add_recurrent_rules(rules_);
}

Tensor Translator::of(Value value) {
  const auto is_done = [&](Node node) { return done_.contains(node.get()); };
  for (const Node node : ancestors(job_, value, is_done)) {
    if (!is_done(node)) translate(node);
  }
  const Node producer = node_of(value);
  const Values outputs = producer.outputs();
  const size_t index = std::ranges::find(outputs, value.get(), &Value::get) - outputs.begin();
  std::vector<Tensor>& results = done_.at(producer.get());
  if (index < results.size()) return results[index];
  const Values parts = job_.decompose(producer);
  require(!parts.empty(), "ONNX has no operator for result ", index, " of ", producer.op());
  return of(parts[index]);
}

void Translator::translate(Node node) {
  if (is_within_node_) {
    done_[node.get()] = results_of(node);
    return;
  }
  is_within_node_ = true;
  const std::string origin =
      text(job_.author_of(node), " cannot be exported, for its op ", node.op());
  set_origin(origin);
  try {
    done_[node.get()] = results_of(node);
  } catch (const Error& error) {
    fail(error.status(), origin, ": ", error.what());
  }
  is_within_node_ = false;
}

std::vector<Tensor> Translator::results_of(Node node) {
  if (const auto rule = rules_.find(node.op()); rule != rules_.end()) {
    return rule->second(*this, node);
  }
  return decomposed(node);
}

std::vector<Tensor> Translator::decomposed(Node node) {
  const Values parts = job_.decompose(node);
  require(!parts.empty(), "ONNX has no operator for ", node.op(), ", which has no decomposition");
  std::vector<Tensor> results;
  results.reserve(parts.size());
  for (const Value part : parts) results.push_back(of(part));
  return results;
}

}  // namespace tenon::onnx
