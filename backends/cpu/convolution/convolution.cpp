// Chooses among the ways to convolve.
#include "convolution/convolution.hpp"

#include "products/multiply.hpp"
#include "regions/split.hpp"

namespace tenon::cpu {
namespace {

// More would not stay in the cache, and oneDNN's blocking is then quicker.
constexpr int64_t kMostDirectWeights = 1 << 17;

Extent extent_of(const Shape& shape, size_t first) { return {shape[first], shape[first + 1]}; }

Pass pass_of(std::string_view op) {
  if (op == "tenon.conv2d") return Pass::kForward;
  if (op == "tenon.conv2d_input_gradient") return Pass::kInputGradient;
  return op == "tenon.conv2d_weight_gradient" ? Pass::kWeightGradient : Pass::kSampleGradients;
}

Convolution convolution_of(Node node) {
  const Pass pass = pass_of(node.op());
  const AttrsView attrs = node.attrs();
  const Shape x = pass == Pass::kInputGradient ? attrs.ints("shape") : node.input(0).shape();
  const Shape w = pass >= Pass::kWeightGradient ? attrs.ints("shape") : node.input(1).shape();
  return {.pass = pass,
          .images = x[0],
          .input = extent_of(x, 1),
          .channels = x[3],
          .filters = w[0],
          .kernel = extent_of(w, 1),
          .stride = extent_of(attrs.ints("stride"), 0),
          .padding = extent_of(attrs.ints("padding"), 0)};
}

// With fewer channels or pixels, the transforms would cost more than they save.
bool suits_winograd(const Convolution& conv) {
  const Extent output = conv.output();
  const int64_t images = conv.pass == Pass::kSampleGradients ? 1 : conv.images;
  const int64_t width = std::min(conv.channels, conv.filters);
  return conv.kernel == Extent{3, 3} && conv.stride == Extent{1, 1} && width >= 16 &&
         std::min({output.rows, output.columns, conv.input.rows, conv.input.columns}) >= 4 &&
         images * output.area() >= std::max<int64_t>(64, width);
}

// Null if oneDNN is the quickest.
decltype(&direct_convolution) own_kernel_for(Node node) {
  const Convolution conv = convolution_of(node);
  // Clipping bounds the rounding of a wide sum by its terms, and Winograd's has other terms.
  if (suits_winograd(conv) && !node.attrs().has("wide")) return winograd_convolution;
  const bool direct =
      conv.pass == Pass::kSampleGradients || conv.weights_size() <= kMostDirectWeights;
  return direct ? direct_convolution : nullptr;
}

}  // namespace

bool is_convolution(std::string_view op) {
  return op == "tenon.conv2d" || op == "tenon.conv2d_input_gradient" ||
         op == "tenon.conv2d_weight_gradient" || op == "tenon.conv2d_sample_gradients";
}

std::vector<Split> convolution_splits(Node node, int threads) {
  // Each thread arranges the weights for itself.
  constexpr int64_t kMostWeights = 1 << 15;
  const Convolution conv = convolution_of(node);
  const auto make = own_kernel_for(node);
  if (make == nullptr || conv.weights_size() > kMostWeights) return {};
  Split split{.count = conv.images,
              .inners = {},
              .cycles = conv.multiply_adds() / kMultiplyAddsPerCycle,
              .sums = conv.pass == Pass::kWeightGradient,
              .shifts = true,
              .make = [conv, make](Range images, bool data_independent, ThreadPool& pool) {
                Convolution part = conv;
                part.images = images.size();
                part.data_independent = data_independent;
                return make(part, pool);
              }};
  for (const Value value : buffers_of(node)) split.inners.push_back(value.elements() / conv.images);
  if (conv.pass != Pass::kSampleGradients) split.inners[split.sums ? 2 : 1] = 0;
  // Winograd's own kernel shares tiles, and the direct one shares images as this does.
  if (make == winograd_convolution && !split.keeps_busy(threads)) return {};
  return {split};
}

KernelPointer convolution_kernel(const Task& task, tenon_dtype real, ThreadPool& pool) {
  const Node node = task.nodes.front();
  Convolution conv = convolution_of(node);
  conv.data_independent = task.data_independent;
  const bool by_sample = conv.pass == Pass::kSampleGradients;
  if (real != TENON_F32) return by_sample ? nullptr : onednn_convolution(conv, real, pool);
  if (const auto make = own_kernel_for(node)) return make(conv, pool);
  return onednn_convolution(conv, real, pool);
}

}  // namespace tenon::cpu
