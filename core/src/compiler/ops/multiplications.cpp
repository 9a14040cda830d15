#include "compiler/ops/multiplications.hpp"

namespace tenon {
namespace {

// The elements of one entry, where the first `axes` number the entries.
int64_t entry_size(Value value, int64_t axes) {
  const Shape shape = value.shape();
  return element_count({shape.begin() + axes, shape.end()});
}

}  // namespace

int64_t multiplications(const tenon_node& node) {
  const std::string& op = node.op;
  const auto input = [&](size_t i) { return Value(node.inputs[i]); };
  const auto output = [&] { return Value(node.output()); };
  if (op == "tenon.matmul") return input(0).elements() * output().dim(-1);
  if (op == "tenon.conv2d") return output().elements() * entry_size(input(1), 1);
  if (op == "tenon.conv2d_input_gradient") return input(0).elements() * entry_size(input(1), 1);
  if (op == "tenon.conv2d_weight_gradient" || op == "tenon.conv2d_sample_gradients") {
    return input(1).elements() * entry_size(output(), output().rank() - 3);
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
