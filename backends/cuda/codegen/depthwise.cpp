// Calls of device_code/depthwise.cuh.
#include "codegen/depthwise.hpp"

#include <fmt/format.h>

#include <numeric>

#include "tenon/images.hpp"

namespace tenon::cuda {
namespace {

// The sums that a thread keeps for a weight gradient.
constexpr int64_t kMostWeightSums = 56;

// The parameters of the `Stencil` in device code.
struct Stencil {
  int64_t sources;
  int64_t results;
  int64_t taps;
  int64_t tile;
  int64_t span = 0;
  int64_t first = 0;
  int64_t advance = 0;
  int64_t step = 0;
  int64_t first_tap = 0;
  int64_t by_result = 0;
  int64_t by_source = 1;

  int64_t tiles() const { return divide_up(results, tile); }
  std::string type() const {
    return fmt::format("Stencil<{}, {}, {}, {}, {}, {}, {}, {}, {}, {}, {}>", sources, results,
                       taps, tile, span, first, advance, step, first_tap, by_result, by_source);
  }
};

// With about `length` results in a tile. Dilated neighbours share no sources, and so no tile.
Stencil stencil_of(const ConvolutionNode& conv, int axis, int64_t length) {
  const int64_t stride = conv.stride[axis];
  const int64_t padding = conv.padding[axis];
  const int64_t dilation = conv.dilation[axis];
  Stencil s{conv.images[1 + axis], conv.result[1 + axis], conv.weights[1 + axis],
            dilation > 1 ? 1 : length};
  s.step = dilation;
  if (conv.pass != ConvolutionPass::kInputGradient) {
    s.span = (s.tile - 1) * stride + s.taps;
    s.first = -padding;
    s.advance = s.tile * stride;
    s.by_result = -stride;
    return s;
  }
  // Pixel i lies under tap i + padding - stride * j of window j.
  std::swap(s.sources, s.results);
  s.advance = divide_up(s.tile, stride);
  s.tile = s.advance * stride;
  const int64_t lowest = padding - (s.taps - 1) * dilation;
  s.first = lowest > 0 ? divide_up(lowest, stride) : lowest / stride;
  s.span = dilation > 1 ? s.taps : (s.tile - 1 + padding) / stride - s.first + 1;
  s.first_tap = (padding - s.first * stride) / dilation;
  s.by_result = 1;
  s.by_source = -stride;
  return s;
}

// The tiles that cover a row with the fewest loads.
Stencil stencil_across(const ConvolutionNode& conv) {
  const int64_t longest = conv.stride == Shape{1, 1} ? 7 : 4;
  const auto loads = [](const Stencil& s) { return s.tiles() * (s.span + s.tile + s.taps); };
  Stencil best = stencil_of(conv, 1, 1);
  for (int64_t length = 2; length <= longest; ++length) {
    if (const Stencil s = stencil_of(conv, 1, length); loads(s) < loads(best)) best = s;
  }
  return best;
}

// The threads that lie side by side along so many packs of channels: about `wanted`, if few of them
// are then idle.
int64_t lanes_for(int64_t packs, int64_t wanted) {
  if (packs <= std::min(wanted * 3 / 2, kThreads)) return packs;
  const auto threads = [&](int64_t lanes) {
    const int64_t rows = kThreads / lanes;
    return static_cast<double>(divide_up(packs, lanes)) / static_cast<double>(rows);
  };
  int64_t best = wanted;
  for (int64_t lanes = wanted - 2; lanes >= wanted / 2; lanes -= 2) {
    if (threads(lanes) < 0.95 * threads(best)) best = lanes;
  }
  return best;
}

struct DepthwiseLayout {
  explicit DepthwiseLayout(const ConvolutionNode& conv)
      : down(stencil_of(conv, 0, 1)),
        across(stencil_across(conv)),
        taps(down.taps * across.taps),
        pairs(conv.weights[0] * conv.weights[3]),
        images(conv.pass == ConvolutionPass::kSampleGradients ? 1 : conv.images[0]),
        tiles(images * down.tiles() * across.tiles()) {
    // A pack has one filter, or one for each of its channels.
    width = std::gcd(conv.is_depthwise() ? pairs : conv.weights[3], 4);
    while (conv.makes_weights() && width * taps > kMostWeightSums) width /= 2;
    // Where a sample has few tiles, more channels keep a block's threads at work.
    const int64_t fewest = conv.makes_weights() ? kThreads / tiles : 0;
    lanes = lanes_for(pairs / width, std::max(64 / width, fewest / 8 * 8));
    type = fmt::format("Depthwise<{}, {}, {}, {}, {}, {}, {}, Index>", down.type(), across.type(),
                       conv.images[3], conv.weights[0], conv.weights[3], width, lanes);
  }

  int64_t chunks() const { return divide_up(pairs, lanes * width); }
  int64_t rounds() const { return divide_up(tiles, kThreads / lanes); }

  Stencil down;
  Stencil across;
  int64_t taps;
  int64_t pairs;
  int64_t images;  // whose gradients are summed together
  int64_t tiles;
  int64_t width;
  int64_t lanes;
  std::string type;
};

}  // namespace

bool is_generated_depthwise(Node node) {
  constexpr int64_t kLongestStride = 4;
  // Deeper groups are better off on tensor cores.
  constexpr int64_t kDeepest = 32;
  const auto conv = convolution_of(node);
  if (!conv || conv->groups == 1 || element_count(conv->weights) > INT32_MAX) return false;
  for (const int axis : {0, 1}) {
    const int64_t stride = conv->stride[axis];
    const bool skips = stride > 1 && conv->dilation[axis] > 1;
    if (stride > kLongestStride || (skips && conv->pass == ConvolutionPass::kInputGradient)) {
      return false;
    }
  }
  const bool by_sample = conv->pass == ConvolutionPass::kSampleGradients;
  return conv->weights[1] * conv->weights[2] <= kMostWeightSums &&
         (conv->is_depthwise() || (by_sample && conv->weights[3] <= kDeepest));
}

std::vector<Part> depthwise_parts(Node node, const Target& target, Arguments& arguments) {
  constexpr int64_t kResident = 2;
  const ConvolutionNode conv = *convolution_of(node);
  const DepthwiseLayout layout(conv);
  const std::string first = arguments.pointer(node.input(0));
  const std::string second = arguments.pointer(node.input(1));
  const std::string result = arguments.pointer(node.output());
  const auto call = [&](const std::string& function, const std::string& to) {
    return fmt::format("{}::{}(block, {}, {}, {}, {});\n", layout.type, function, layout.images,
                       first, second, to);
  };
  if (!conv.makes_weights()) {
    // Narrow sources leave registers for one more block.
    const int64_t resident = kResident + (node.input(0).dtype() == TENON_BF16 ? 1 : 0);
    return {{call("convolve", result), layout.rounds() * layout.chunks(),
             4 * layout.taps * (layout.lanes * layout.width + 4), resident}};
  }

  const int64_t runs = conv.images[0] / layout.images;
  const int64_t most_shares = std::clamp<int64_t>(
      2 * kResident * target.multiprocessors / (runs * layout.chunks()), 1, layout.rounds());
  // A share's sums cost about as much as a round of tiles.
  const int64_t shares =
      divide_up(layout.rounds(), std::max<int64_t>(divide_up(layout.rounds(), most_shares), 2));
  const int64_t size = element_count(conv.weights);
  const std::string sums =
      shares == 1 ? result : arguments.scratch("float", 4 * runs * shares * size);
  std::vector<Part> parts{{call(text("sum_weights<", shares, ">"), sums),
                           runs * shares * layout.chunks(),
                           4 * kThreads * layout.width * layout.taps, kResident}};
  if (shares > 1) parts.push_back(add_shares_part(sums, result, runs, shares, size));
  return parts;
}

}  // namespace tenon::cuda
