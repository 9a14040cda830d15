// Matrix products and convolutions.
#include "compiler/ops/windows.hpp"

namespace tenon::ops {
namespace {

constexpr Option kTransposeA{"transpose_a", TENON_OPTION_BOOL, "false",
                             "Swap the first input's last two axes"};
constexpr Option kTransposeB{"transpose_b", TENON_OPTION_BOOL, "false",
                             "Swap the second input's last two axes"};
constexpr Option kWide{"wide", TENON_OPTION_BOOL, "", "If present, it stays f32 under bf16"};
constexpr Option kWeightShape{"shape", TENON_OPTION_INTS, nullptr, "The weights' shape"};

void require_factors(Node node) {
  require_inputs(node, 2);
  require_real(node.input(0));
  require_same_dtype(node.input(0), node.input(1));
}

Types infer_matmul(Node node) {
  require_factors(node);
  const Value a = node.input(0);
  const Value b = node.input(1);
  require(a.rank() == b.rank() && (a.rank() == 2 || (a.rank() == 3 && a.dim(0) == b.dim(0))),
          "it needs two matrices, or two equally long batches of them, not ", a.shape(), " and ",
          b.shape());
  const bool turn_a = node.attrs().flag("transpose_a");
  const bool turn_b = node.attrs().flag("transpose_b");
  require(a.dim(turn_a ? -2 : -1) == b.dim(turn_b ? -1 : -2), "the inner lengths of ", a.shape(),
          turn_a ? " transposed" : "", " and ", b.shape(), turn_b ? " transposed" : "", " differ");
  Shape shape{a.dim(turn_a ? -1 : -2), b.dim(turn_b ? -2 : -1)};
  if (a.rank() == 3) shape.insert(shape.begin(), a.dim(0));
  return {make_type(a.dtype(), shape)};
}

Value matmul_gradient(Node node, const Values& dy, size_t input) {
  const Value a = node.input(0);
  const Value b = node.input(1);
  const bool turn_a = node.attrs().flag("transpose_a");
  const bool turn_b = node.attrs().flag("transpose_b");
  if (input == 0) return turn_a ? matmul(b, dy[0], turn_b, true) : matmul(dy[0], b, false, !turn_b);
  return turn_b ? matmul(dy[0], a, true, turn_a) : matmul(a, dy[0], !turn_a, false);
}

Windows filter_windows(Node node, const Shape& image, const Shape& weight) {
  require_rank("the weights", weight, 4);
  Windows windows(node, image, {weight[1], weight[2]});
  require(image[3] == weight[3], "the images ", image, " and the weights ", weight,
          " have different numbers of channels");
  return windows;
}

void require_output(Node node, const Shape& image, const Shape& weight, Value dy) {
  const Windows windows = filter_windows(node, image, weight);
  const Shape output = windows.output_shape(weight[0]);
  require(dy.shape() == output, "the images ", image, " and the weights ", weight, " give ", output,
          ", not ", dy.shape());
}

// With the axes before `axis` as its rows.
Value as_matrix(Value x, int64_t axis) {
  const int64_t columns = row_major_strides(x.shape())[axis - 1];
  return reshape(x, {x.elements() / columns, columns});
}

Value patch_matrix(Node node, Value x, const Shape& weight) {
  return as_matrix(filter_windows(node, x.shape(), weight).unfold(x), 3);
}

Types infer_conv(Node node) {
  require_factors(node);
  const Shape weight = node.input(1).shape();
  const Windows windows = filter_windows(node, node.input(0).shape(), weight);
  return {make_type(node.input(0).dtype(), windows.output_shape(weight[0]))};
}

Value conv_gradient(Node node, const Values& dy, size_t input) {
  const Attrs attrs{{"stride", node.attrs().ints("stride")},
                    {"padding", node.attrs().ints("padding")},
                    {"shape", node.input(input).shape()}};
  return input == 0 ? emit("tenon.conv2d_input_gradient", {dy[0], node.input(1)}, attrs)
                    : emit("tenon.conv2d_weight_gradient", {node.input(0), dy[0]}, attrs);
}

Values decompose_conv(Node node) {
  const Value weight = node.input(1);
  const Value patches = patch_matrix(node, node.input(0), weight.shape());
  return {reshape(matmul(patches, as_matrix(weight, 1), false, true), node.output().shape())};
}

Types infer_input_gradient(Node node) {
  require_factors(node);
  const Shape image = read_shape(node);
  require_output(node, image, node.input(1).shape(), node.input(0));
  return {make_type(node.input(0).dtype(), image)};
}

Values decompose_input_gradient(Node node) {
  const Value weight = node.input(1);
  const Windows windows = filter_windows(node, node.output().shape(), weight.shape());
  const Value patches = matmul(as_matrix(node.input(0), 3), as_matrix(weight, 1));
  return {windows.fold(reshape(patches, windows.patches_shape()))};
}

Types infer_weight_gradient(Node node) {
  require_factors(node);
  const Shape weight = read_shape(node);
  require_output(node, node.input(0).shape(), weight, node.input(1));
  return {make_type(node.input(0).dtype(), weight)};
}

Values decompose_weight_gradient(Node node) {
  const Shape weight = node.output().shape();
  const Value patches = patch_matrix(node, node.input(0), weight);
  const auto product = node.attrs().has("wide") ? wide_matmul : matmul;
  return {reshape(product(as_matrix(node.input(1), 3), patches, true, false), weight)};
}

Types infer_sample_gradients(Node node) {
  Shape shape = shape_of(infer_weight_gradient(node)[0]);
  shape.insert(shape.begin(), node.input(0).dim(0));
  return {make_type(node.input(0).dtype(), shape)};
}

Values decompose_sample_gradients(Node node) {
  const Value dy = node.input(1);
  const auto by_sample = [&](Value x) {
    return reshape(x, {dy.dim(0), dy.dim(1) * dy.dim(2), x.dim(-1)});
  };
  const Value patches = patch_matrix(node, node.input(0), read_shape(node));
  return {
      reshape(wide_matmul(by_sample(dy), by_sample(patches), true, false), node.output().shape())};
}

}  // namespace

Value wide_matmul(Value a, Value b, bool transpose_a, bool transpose_b) {
  return emit("tenon.matmul", {a, b},
              {{"transpose_a", transpose_a}, {"transpose_b", transpose_b}, {"wide", true}});
}

void offer_products(const Registrar& registrar) {
  registrar.op({"tenon.matmul",
                "The product of two matrices, or of two batches of them",
                {kTransposeA, kTransposeB, kWide}},
               {infer_matmul, matmul_gradient, {}, TENON_OP_TAKES_BF16});
  registrar.op({"tenon.conv2d", "A convolution over images", {kStride, kPadding}},
               {infer_conv, conv_gradient, decompose_conv, TENON_OP_TAKES_BF16, 0b1});
  registrar.op({"tenon.conv2d_input_gradient",
                "A convolution's gradient for its images",
                {kStride, kPadding, kShape}},
               {infer_input_gradient, {}, decompose_input_gradient, TENON_OP_TAKES_BF16, 0b1});
  registrar.op({"tenon.conv2d_weight_gradient",
                "A convolution's gradient for its weights",
                {kStride, kPadding, kWeightShape, kWide}},
               {infer_weight_gradient, {}, decompose_weight_gradient, TENON_OP_TAKES_BF16});
  registrar.op({"tenon.conv2d_sample_gradients",
                "Each image's gradient for a convolution's weights",
                {kStride, kPadding, kWeightShape, kWide}},
               {infer_sample_gradients, {}, decompose_sample_gradients, 0, 0b11});
}

}  // namespace tenon::ops
