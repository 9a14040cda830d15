// Convolutions. Each pass is written once, for "tenon.conv2d" and for "tenon.grouped_conv2d".
#include "compiler/ops/windows.hpp"
#include "tenon/images.hpp"

namespace tenon::ops {
namespace {

constexpr Option kWeightShape{"shape", TENON_OPTION_INTS, nullptr, "The weights' shape"};
constexpr Option kDilation{"dilation", TENON_OPTION_INTS, nullptr,
                           "Steps between a window's taps, down and across"};
constexpr Option kSets{"sets", TENON_OPTION_INT, nullptr, "How many the images fall into"};
constexpr Option kGroups{"groups", TENON_OPTION_INT, nullptr,
                         "Equal sets of channels, each with filters of its own"};

struct Filters : Windows {
  Filters(Node node, const Shape& images, Shape weight_shape)
      : Windows(node, images, kernel_of(weight_shape)),
        weight(std::move(weight_shape)),
        groups(node.attrs().has("groups") ? read_length(node, "groups", 1) : 1) {
    require(image[3] % groups == 0 && weight[0] % groups == 0, "the images ", image,
            " and the weights ", weight, " do not fall into ", groups, " equal groups");
    require(image[3] / groups == weight[3], "the images ", image, " and the weights ", weight,
            " have different numbers of channels", groups > 1 ? " in a group" : "");
  }

  static Shape kernel_of(const Shape& weight) {
    require_rank("the weights", weight, 4);
    return {weight[1], weight[2]};
  }

  void require_output(Value dy) const {
    const Shape output = output_shape(weight[0]);
    require(dy.shape() == output, "the images ", image, " and the weights ", weight, " give ",
            output, ", not ", dy.shape());
  }

  int64_t rows() const { return image[0] * count[0] * count[1]; }

  // Patches of so many taps, or results with one, as a matrix for each group in each of `sets`
  // runs of images. Its rows are the windows.
  Value matrices(Value x, int64_t taps, int64_t sets = 1) const {
    const int64_t own = rows() / sets;
    if (groups > 1) x = transpose(reshape(x, {sets, own, taps, groups, -1}), {0, 3, 1, 2, 4});
    return sets * groups == 1 ? reshape(x, {own, -1}) : reshape(x, {sets * groups, own, -1});
  }
  // Its inverse, for one set.
  Value merged(Value x, int64_t taps, const Shape& shape) const {
    if (groups > 1) x = transpose(reshape(x, {groups, rows(), taps, -1}), {1, 2, 0, 3});
    return reshape(x, shape);
  }
  Value weight_matrices(Value w) const {
    return groups == 1 ? reshape(w, {weight[0], -1}) : reshape(w, {groups, weight[0] / groups, -1});
  }

  Shape weight;
  int64_t groups;
};

Filters forward_filters(Node node) {
  require_factors(node);
  return {node, node.input(0).shape(), node.input(1).shape()};
}

Filters input_gradient_filters(Node node) {
  require_factors(node);
  return {node, read_shape(node), node.input(1).shape()};
}

Filters weight_gradient_filters(Node node) {
  require_factors(node);
  return {node, node.input(0).shape(), read_shape(node)};
}

// Libraries count a tensor's elements in 32 bits, so a larger batch goes in equal parts. Gives the
// images in a part, or 0 if the batch can stay whole.
int64_t images_in_a_part(Node node) {
  const ConvolutionNode conv = *convolution_of(node);
  const int64_t batch = conv.images[0];
  const int64_t each = std::max(element_count(conv.images), element_count(conv.result)) / batch;
  const int64_t most = std::max<int64_t>(1, INT32_MAX / each);
  const int64_t parts = (batch + most - 1) / most;
  return parts > 1 ? (batch + parts - 1) / parts : 0;
}

// `apply` to parts of `size` images. The last overlaps the one before, so that all get one kernel
// and an image has the same bits in any of them.
Value in_parts(Value x, int64_t size, const std::function<Value(Value)>& apply) {
  Values parts;
  for (int64_t done = 0; done < x.dim(0); done += size) {
    const int64_t first = std::min(done, x.dim(0) - size);
    parts.push_back(slice(apply(slice(x, 0, first, size)), 0, done - first, size - (done - first)));
  }
  return concat(parts, 0);
}

Types infer_conv(Node node) {
  const Filters filters = forward_filters(node);
  return {make_type(node.input(0).dtype(), filters.output_shape(filters.weight[0]))};
}

Value conv_gradient(Node node, const Values& dy, size_t input) {
  const Sliding sliding = sliding_of(node);
  const Shape shape = node.input(input).shape();
  return input == 0 ? conv2d_input_gradient(dy[0], node.input(1), shape, sliding)
                    : conv2d_weight_gradient(node.input(0), dy[0], shape, sliding);
}

Values decompose_conv(Node node) {
  if (const int64_t size = images_in_a_part(node)) {
    return {in_parts(node.input(0), size,
                     [&](Value x) { return conv2d(x, node.input(1), sliding_of(node)); })};
  }
  const Filters filters = forward_filters(node);
  const Value patches = filters.matrices(filters.unfold(node.input(0)), filters.taps());
  const Value product = matmul(patches, filters.weight_matrices(node.input(1)), false, true);
  return {filters.merged(product, 1, node.output().shape())};
}

Types infer_input_gradient(Node node) {
  const Filters filters = input_gradient_filters(node);
  filters.require_output(node.input(0));
  return {make_type(node.input(0).dtype(), filters.image)};
}

// In a transposed convolution, the result has the images' part and the input the result's.
Value transposed_gradient(Node node, const Values& dy, size_t input) {
  const Sliding sliding = sliding_of(node);
  const Value weight = node.input(1);
  return input == 0 ? conv2d(dy[0], weight, sliding)
                    : conv2d_weight_gradient(dy[0], node.input(0), weight.shape(), sliding);
}

Values decompose_input_gradient(Node node) {
  if (const int64_t size = images_in_a_part(node)) {
    Shape images = node.output().shape();
    images[0] = size;
    return {in_parts(node.input(0), size, [&](Value dy) {
      return conv2d_input_gradient(dy, node.input(1), images, sliding_of(node));
    })};
  }
  const Filters filters = input_gradient_filters(node);
  const Value patches =
      matmul(filters.matrices(node.input(0), 1), filters.weight_matrices(node.input(1)));
  return {filters.fold(filters.merged(patches, filters.taps(), filters.patches_shape()))};
}

Types infer_weight_gradient(Node node) {
  const Filters filters = weight_gradient_filters(node);
  filters.require_output(node.input(1));
  return {make_type(node.input(0).dtype(), filters.weight)};
}

// One for each of `sets` runs of images.
Value weight_gradients(Node node, int64_t sets, bool is_wide) {
  const Filters filters = weight_gradient_filters(node);
  const Value patches = filters.matrices(filters.unfold(node.input(0)), filters.taps(), sets);
  const auto product = is_wide ? wide_matmul : matmul;
  return reshape(product(filters.matrices(node.input(1), 1, sets), patches, true, false),
                 node.output().shape());
}

Values decompose_weight_gradient(Node node) {
  const int64_t size = images_in_a_part(node);
  if (size == 0) return {weight_gradients(node, 1, node.attrs().has("wide"))};
  Value total;
  for (int64_t first = 0; first < node.input(0).dim(0); first += size) {
    Values parts = node.inputs();
    for (Value& x : parts) x = slice(x, 0, first, std::min(size, x.dim(0) - first));
    const Value part =
        node.graph().emit_with(std::string(node.op()).c_str(), parts, node.attrs()).output();
    total = total ? total + part : part;
  }
  return {total};
}

Types infer_sample_gradients(Node node) {
  Shape shape = shape_of(infer_weight_gradient(node)[0]);
  shape.insert(shape.begin(), node.input(0).dim(0));
  return {make_type(node.input(0).dtype(), shape)};
}

Values decompose_sample_gradients(Node node) {
  return {weight_gradients(node, node.input(0).dim(0), true)};
}

Types infer_batched_gradient(Node node) {
  Shape shape = shape_of(infer_weight_gradient(node)[0]);
  const int64_t sets = read_length(node, "sets", 1);
  require(node.input(0).dim(0) % sets == 0, node.input(0).dim(0), " images do not fall into ", sets,
          " equal sets");
  shape.insert(shape.begin(), sets);
  return {make_type(node.input(0).dtype(), shape)};
}

Values decompose_batched_gradient(Node node) {
  const Value x = node.input(0);
  const int64_t sets = node.output().dim(0);
  if (sets != 1 && sets != x.dim(0)) return {weight_gradients(node, sets, true)};
  const Value gradients =
      sliding_of(node).emit(sets == 1 ? "_weight_gradient" : "_sample_gradients",
                            {x, node.input(1)}, {{"shape", read_shape(node)}, {"wide", true}});
  return {reshape(gradients, node.output().shape())};
}

}  // namespace

void offer_convolutions(const Registrar& registrar) {
  constexpr uint32_t kNarrow = TENON_OP_TAKES_BF16;
  const Op forward{infer_conv, conv_gradient, decompose_conv, kNarrow, 0b1};
  const Op input_gradient{infer_input_gradient, transposed_gradient, decompose_input_gradient,
                          kNarrow, 0b1};
  const Op weight_gradient{infer_weight_gradient, {}, decompose_weight_gradient, kNarrow};

  registrar.op({"tenon.conv2d", "A convolution over images", {kStride, kPadding}}, forward);
  registrar.op({"tenon.conv2d_input_gradient",
                "A convolution's gradient for its images",
                {kStride, kPadding, kShape}},
               input_gradient);
  registrar.op({"tenon.conv2d_weight_gradient",
                "A convolution's gradient for its weights",
                {kStride, kPadding, kWeightShape, kWide}},
               weight_gradient);
  registrar.op({"tenon.conv2d_sample_gradients",
                "Each image's gradient for a convolution's weights",
                {kStride, kPadding, kWeightShape, kWide}},
               {infer_sample_gradients, {}, decompose_sample_gradients, 0, 0b11});
  registrar.op({"tenon.batched_conv2d_weight_gradient",
                "A convolution's gradient for its weights, from each set of adjacent images",
                {kStride, kPadding, kWeightShape, kSets, kWide}},
               {infer_batched_gradient, {}, decompose_batched_gradient, kNarrow});

  registrar.op({"tenon.grouped_conv2d",
                "A convolution with groups or dilation",
                {kStride, kPadding, kDilation, kGroups}},
               forward);
  registrar.op({"tenon.grouped_conv2d_input_gradient",
                "A grouped convolution's gradient for its images",
                {kStride, kPadding, kDilation, kGroups, kShape}},
               input_gradient);
  registrar.op({"tenon.grouped_conv2d_weight_gradient",
                "A grouped convolution's gradient for its weights",
                {kStride, kPadding, kDilation, kGroups, kWeightShape, kWide}},
               weight_gradient);
  // Memory bounds a depthwise one, so it reads bf16 as it lies. The result is f32.
  registrar.op({"tenon.grouped_conv2d_sample_gradients",
                "Each image's gradient for a grouped convolution's weights",
                {kStride, kPadding, kDilation, kGroups, kWeightShape, kWide}},
               {infer_sample_gradients, {}, decompose_sample_gradients, kNarrow, 0b11, 0, 0b1});
}

}  // namespace tenon::ops
