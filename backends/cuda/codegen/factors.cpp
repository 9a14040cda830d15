#include "codegen/factors.hpp"

#include <fmt/format.h>

namespace tenon::cuda {
namespace {

bool is_forward(Node node) { return node.op() == "tenon.conv2d"; }
bool is_input_gradient(Node node) { return node.op() == "tenon.conv2d_input_gradient"; }
bool is_sample_gradients(Node node) { return node.op() == "tenon.conv2d_sample_gradients"; }
bool has_several_gradients(Node node) { return node.output().rank() == 5; }

Factor dense(Value matrix, int64_t rows, int64_t depth, bool depth_is_contiguous,
             Arguments& arguments) {
  return {depth_is_contiguous, depth_is_contiguous ? depth : rows,
          fmt::format("return load<kWidth>({} + matrix * {} + (row * {} + k * {}));\n",
                      arguments.pointer(matrix), rows * depth, depth_is_contiguous ? depth : 1,
                      depth_is_contiguous ? 1 : rows)};
}

}  // namespace

std::string slide_type(int64_t pixels, int64_t windows, int64_t taps, int64_t stride,
                       int64_t padding) {
  return fmt::format("Slide<{}, {}, {}, {}, {}>", pixels, windows, taps, stride, padding);
}

std::string windows_type(Node node, const Shape& images, const Shape& results,
                         const Shape& weight) {
  const auto axis = [&](int i) {
    return slide_type(images[1 + i], results[1 + i], weight[1 + i], node.attrs().ints("stride")[i],
                      node.attrs().ints("padding")[i]);
  };
  return fmt::format("Windows<{}, {}, {}, {}, Index>", axis(0), axis(1), weight[3], weight[0]);
}

bool is_product(Node node) {
  return is_matmul(node) || is_forward(node) || is_input_gradient(node) ||
         is_sample_gradients(node) || node.op() == "tenon.conv2d_weight_gradient";
}

Product::Product(Node node) {
  const Value result = node.output();
  if (is_matmul(node)) {
    batch = result.rank() == 3 ? result.dim(0) : 1;
    n = result.dim(-1);
    k = node.input(0).dim(node.attrs().flag("transpose_a") ? -2 : -1);
    if (node.attrs().has("columns")) k = node.attrs().ints("columns")[1];
  } else if (is_forward(node) || is_input_gradient(node)) {
    n = result.dim(3);
    k = node.input(1).elements() / n;
  } else {
    batch = has_several_gradients(node) ? result.dim(0) : 1;
    n = result.elements() / (batch * result.dim(-4));
    k = node.input(1).elements() / (batch * result.dim(-4));
  }
  m = result.elements() / (batch * n);
}

std::array<Factor, 2> factors_of(Node node, Arguments& arguments) {
  const Product product(node);
  const Value first = node.input(0);
  const Value second = node.input(1);
  const Shape result = node.output().shape();
  if (is_matmul(node)) {
    return {dense(first, product.m, product.k, !node.attrs().flag("transpose_a"), arguments),
            dense(second, product.n, product.k, node.attrs().flag("transpose_b"), arguments)};
  }
  const auto call = [&](const std::string& type, const char* function, Value from,
                        const std::string& place) {
    return fmt::format("return {}::{}<kWidth>({}, {});\n", type, function, arguments.pointer(from),
                       place);
  };
  if (is_forward(node)) {
    const std::string type = windows_type(node, first.shape(), result, second.shape());
    return {Factor{true, first.dim(3), call(type, "patch", first, "row, k")},
            dense(second, product.n, product.k, true, arguments)};
  }
  if (is_input_gradient(node)) {
    const std::string type = windows_type(node, result, first.shape(), second.shape());
    return {Factor{true, first.dim(3), call(type, "cover", first, "row, k")},
            Factor{false, product.n, call(type, "weight", second, "row, k")}};
  }
  const std::string type =
      windows_type(node, first.shape(), second.shape(), node.attrs().ints("shape"));
  return {dense(second, product.m, product.k, false, arguments),
          Factor{false, first.dim(3), call(type, "patch", first, "k, row, matrix")}};
}

}  // namespace tenon::cuda
