// Turns a graph's nodes into ONNX operators: by a rule where the op has one, else through its
// decomposition.
#pragma once

#include "compiler/graph/graph.hpp"
#include "onnx/tensors.hpp"

namespace tenon::onnx {

class Translator;

// Gives a tensor for each of the node's first results.
using Rule = std::function<std::vector<Tensor>(Translator&, Node)>;
using Rules = std::map<std::string, Rule, std::less<>>;

void add_pointwise_rules(Rules& rules);
void add_shape_rules(Rules& rules);
void add_arithmetic_rules(Rules& rules);
void add_recurrent_rules(Rules& rules);

class Translator : public TensorWriter {
 public:
  // `read_state` is the rule for "tenon.state", and `author` names a node's layer.
  Translator(std::string input, int64_t batch, Rule read_state,
             std::function<std::string(const tenon_node&)> author);

  // Translates what the value needs, unless that is done. A rule may emit nodes and ask for them.
  Tensor of(Value value);
  Tensor whole(Value value) { return expand(of(value), value.shape()); }
  std::string arranged(Value value, const Shape& order) { return arrange(whole(value), order); }

 private:
  void translate(const tenon_node& node);
  std::vector<Tensor> results_of(const tenon_node& node);

  Rules rules_;
  std::function<std::string(const tenon_node&)> author_;
  std::unordered_map<const tenon_node*, std::vector<Tensor>> done_;
  const tenon_node* outermost_ = nullptr;  // the layer's own node that is in hand
};

}  // namespace tenon::onnx
