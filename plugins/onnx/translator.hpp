// Turns a graph's nodes into ONNX operators: by a rule where the op has one, else through its
// decomposition.
#pragma once

#include <unordered_map>

#include "tenon/export.hpp"
#include "tensors.hpp"

namespace tenon::onnx {

class Translator;

// Gives a tensor for each of the node's first results.
using Rule = std::function<std::vector<Tensor>(Translator&, Node)>;
using Rules = std::map<std::string, Rule, std::less<>>;

void add_pointwise_rules(Rules& rules);
void add_shape_rules(Rules& rules);
void add_arithmetic_rules(Rules& rules);
void add_image_rules(Rules& rules);
void add_recurrent_rules(Rules& rules);

// The value's node and all that it depends on, each after what it reads. The search does not enter
// nodes for which `skip` holds.
std::vector<Node> ancestors(ExportJob job, Value value, const std::function<bool(Node)>& skip);

class Translator : public TensorWriter {
 public:
  // `read_state` is the rule for "tenon.state".
  Translator(ExportJob job, std::string input, int64_t batch, Rule read_state);

  Node node_of(Value value) const { return job_.node_of(value); }

  // Translates what the value needs, unless that is done. A rule may emit nodes and ask for them.
  Tensor of(Value value);
  Tensor whole(Value value) { return expand(of(value), value.shape()); }
  std::string arranged(Value value, const Shape& order) { return arrange(whole(value), order); }
  // For a rule that does not cover its node.
  std::vector<Tensor> decomposed(Node node);

 private:
  void translate(Node node);
  std::vector<Tensor> results_of(Node node);

  ExportJob job_;
  Rules rules_;
  std::unordered_map<const tenon_node*, std::vector<Tensor>> done_;
  bool is_within_node_ = false;  // of a layer's own, to which errors are laid
};

}  // namespace tenon::onnx
