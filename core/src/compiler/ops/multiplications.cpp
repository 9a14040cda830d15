#include "compiler/ops/multiplications.hpp"

#include "tenon/images.hpp"

namespace tenon {

int64_t multiplications(const tenon_node& node) {
  const std::string& op = node.op;
  const auto input = [&](size_t i) { return Value(node.inputs[i]); };
  const auto output = [&] { return Value(node.output()); };
  if (op == "tenon.matmul" && node.read_attrs().has("columns")) {
    return output().elements() * node.read_attrs().ints("columns")[1];
  }
  if (op == "tenon.matmul") return input(0).elements() * output().dim(-1);
  if (const auto conv = convolution_of(&node)) {
    return element_count(conv->result) * element_count(conv->weights) / conv->weights[0];
  }
  if (op == "tenon.batched_conv2d_weight_gradient") {
    return input(1).elements() * (output().elements() / (output().dim(0) * output().dim(1)));
  }
  if (op == "tenon.recurrent" || op == "tenon.recurrent_gradient") {
    return input(0).dim(0) * input(0).dim(1) * input(1).elements();
  }
  if (op == "tenon.attention") return 2 * input(0).elements() * input(0).dim(1);
  if (op == "tenon.attention_gradient") return 5 * input(0).elements() * input(0).dim(1);
  if (op == "tenon.largest_product" || op == "tenon.top_products") {
    return input(0).dim(0) * input(1).elements();
  }
  return 0;
}

}  // namespace tenon
