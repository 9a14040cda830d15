// Pools. Windows that tile the image need no indices, so they fuse with their neighbours.
#include "compiler/ops/windows.hpp"

namespace tenon::ops {
namespace {

constexpr Option kCeilMode{"ceil_mode", TENON_OPTION_BOOL, "false",
                           "Keep a last window that reaches past the padding"};
constexpr Option kCountIncludePad{"count_include_pad", TENON_OPTION_BOOL, "true",
                                  "The padding counts towards a window's size"};

struct Pool : Windows {
  explicit Pool(Node node)
      : Windows(node, only_input(node).shape(), node.attrs().ints("kernel")),
        x(node.input(0)),
        counts_padding(!node.attrs().has("count_include_pad") ||
                       node.attrs().flag("count_include_pad")) {}

  bool padded() const { return padding != Shape{0, 0} || overhangs; }
  bool tiles() const {
    return !padded() && count[0] * kernel[0] == image[1] && count[1] * kernel[1] == image[2] &&
           (count[0] == 1 || stride[0] == kernel[0]) && (count[1] == 1 || stride[1] == kernel[1]);
  }
  Shape tiled_shape() const {
    return {image[0], count[0], kernel[0], count[1], kernel[1], image[3]};
  }
  Shape tap_axes() const { return tiles() ? Shape{2, 4} : Shape{3, 4}; }
  Value patches() const { return tiles() ? reshape(x, tiled_shape()) : unfold(x); }
  Value per_tile(Value dy) const { return reshape(dy, reduced_shape(tiled_shape(), tap_axes())); }

  // The padding never wins.
  Value candidates() const {
    return padded() ? pool_candidates(patches(), pixels(x.graph()), image) : patches();
  }

  bool has_equal_windows() const { return !padded() || (counts_padding && !overhangs); }
  // [OH, OW, 1]: the taps that each window's mean is over.
  Value window_sizes() const {
    const auto along = [&](int axis) {
      const int64_t margin = counts_padding ? padding[axis] : 0;
      const Value start =
          iota(x.graph(), TENON_I64, {count[0], count[1], 1}, axis) * stride[axis] - padding[axis];
      return minimum(start + kernel[axis], image[1 + axis] + margin) - maximum(start, -margin);
    };
    return cast(along(0) * along(1), x.dtype());
  }

  Value x;
  bool counts_padding;
};

Types infer_pool(Node node) {
  const Pool pool(node);
  require_real(pool.x);
  require(2 * pool.padding[0] <= pool.kernel[0] && 2 * pool.padding[1] <= pool.kernel[1],
          "the padding ", pool.padding, " is more than half of the kernel ", pool.kernel);
  return {make_type(pool.x.dtype(), pool.output_shape(pool.image[3]))};
}

Values decompose_max_pool(Node node) {
  const Pool pool(node);
  return {reshape(max(pool.candidates(), pool.tap_axes()), node.output().shape())};
}

Value max_pool_gradient(Node node, const Values& dy, size_t /*input*/) {
  const Pool pool(node);
  if (pool.tiles()) {
    return reshape(max_gradient(pool.patches(), pool.tap_axes(), pool.per_tile(dy[0])), pool.image);
  }
  return route_to_maxima(pool.candidates(), pool.cover(node.graph()), dy[0]);
}

Values decompose_avg_pool(Node node) {
  const Pool pool(node);
  const Shape shape = node.output().shape();
  if (pool.has_equal_windows()) return {reshape(mean(pool.patches(), pool.tap_axes()), shape)};
  return {reshape(sum(pool.patches(), pool.tap_axes()), shape) / pool.window_sizes()};
}

Value avg_pool_gradient(Node node, const Values& dy, size_t /*input*/) {
  const Pool pool(node);
  const auto spread = [&](Value shares) {
    return reshape(pool.tiles()
                       ? broadcast(pool.per_tile(shares), pool.tiled_shape())
                       : sum(gather_pixels(shares, pool.cover(node.graph()).window), {3, 4}),
                   pool.image);
  };
  return pool.has_equal_windows() ? spread(dy[0]) * (1 / static_cast<double>(pool.taps()))
                                  : spread(dy[0] / pool.window_sizes());
}

}  // namespace

void offer_pooling(const Registrar& registrar) {
  registrar.op({"tenon.max_pool2d",
                "The largest value in each window",
                {kKernel, kStride, kPadding, kCeilMode}},
               {infer_pool, max_pool_gradient, decompose_max_pool});
  registrar.op({"tenon.avg_pool2d",
                "The mean of each window",
                {kKernel, kStride, kPadding, kCeilMode, kCountIncludePad}},
               {infer_pool, avg_pool_gradient, decompose_avg_pool});
}

}  // namespace tenon::ops
