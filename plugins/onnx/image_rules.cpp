// Convolutions, pools and resizing.
#include "tenon/images.hpp"
#include "translator.hpp"

namespace tenon::onnx {
namespace {

using Tensors = std::vector<Tensor>;

// A convolution's weights, [O, KH, KW, C], take the same order as its images.
Tensors on_images(Translator& to, Node node, const char* op, const Attributes& attributes,
                  const Names& settings = {}) {
  const Shape order = pytorch_order(4);
  Names inputs;
  for (const Value input : node.inputs()) inputs.push_back(to.arranged(input, order));
  inputs.insert(inputs.end(), settings.begin(), settings.end());
  return {laid_out(to.add(op, inputs, attributes), node.output().shape(), order)};
}

Attributes window_of(Node node, const Shape& kernel) {
  const Shape padding = node.attrs().ints("padding");
  return {{"kernel_shape", kernel},
          {"strides", node.attrs().ints("stride")},
          {"pads", Shape{padding[0], padding[1], padding[0], padding[1]}}};
}

Tensors convolution(Translator& to, Node node) {
  const ConvolutionNode conv = *convolution_of(node);
  Attributes attributes = window_of(node, {conv.weights[1], conv.weights[2]});
  if (!conv.is_plain()) attributes.insert({{"dilations", conv.dilation}, {"group", conv.groups}});
  if (conv.pass == ConvolutionPass::kForward) return on_images(to, node, "Conv", attributes);
  const auto unreached = [&](int axis) {
    return conv.images[1 + axis] + 2 * conv.padding[axis] - 1 -
           (conv.result[1 + axis] - 1) * conv.stride[axis] -
           (conv.weights[1 + axis] - 1) * conv.dilation[axis];
  };
  attributes["output_padding"] = Shape{unreached(0), unreached(1)};
  return on_images(to, node, "ConvTranspose", attributes);
}

// In this opset, ONNX's ceil_mode has windows that PyTorch's lacks.
Tensors pool(Translator& to, Node node) {
  const AttrsView attrs = node.attrs();
  if (attrs.flag("ceil_mode")) return to.decomposed(node);
  Attributes attributes = window_of(node, attrs.ints("kernel"));
  if (node.op() == "tenon.max_pool2d") return on_images(to, node, "MaxPool", attributes);
  attributes["count_include_pad"] =
      int64_t{!attrs.has("count_include_pad") || attrs.flag("count_include_pad")};
  return on_images(to, node, "AveragePool", attributes);
}

Tensors resized(Translator& to, Node node) {
  const Value x = node.input(0);
  const Value result = node.output();
  const std::string mode = node.attrs().string("mode");
  const bool picks = mode.starts_with("nearest");
  // A runtime may round a position onto another pixel, unless the factor is whole.
  if (picks && (result.dim(1) % x.dim(1) != 0 || result.dim(2) % x.dim(2) != 0)) {
    return to.decomposed(node);
  }
  const bool aligns = node.attrs().flag("align_corners");
  const Attributes attributes{
      {"mode", std::string(picks ? "nearest" : (mode == "bilinear" ? "linear" : "cubic"))},
      {"coordinate_transformation_mode", std::string(aligns ? "align_corners" : "half_pixel")}};
  return on_images(to, node, "Resize", attributes,
                   {"", "", to.lengths(permuted(result.shape(), pytorch_order(4)))});
}

// ONNX has only windows of one size.
Rule adaptive(const char* op) {
  return [op](Translator& to, Node node) {
    const Value x = node.input(0);
    const Shape size = node.attrs().ints("size");
    if (x.dim(1) % size[0] != 0 || x.dim(2) % size[1] != 0) return to.decomposed(node);
    const Shape kernel{x.dim(1) / size[0], x.dim(2) / size[1]};
    return on_images(to, node, op, {{"kernel_shape", kernel}, {"strides", kernel}});
  };
}

}  // namespace

void add_image_rules(Rules& rules) {
  rules.insert({{"tenon.conv2d", convolution},
                {"tenon.conv2d_input_gradient", convolution},
                {"tenon.grouped_conv2d", convolution},
                {"tenon.grouped_conv2d_input_gradient", convolution},
                {"tenon.max_pool2d", pool},
                {"tenon.avg_pool2d", pool},
                {"tenon.resize", resized},
                {"tenon.adaptive_avg_pool2d", adaptive("AveragePool")},
                {"tenon.adaptive_max_pool2d", adaptive("MaxPool")}});
}

}  // namespace tenon::onnx
