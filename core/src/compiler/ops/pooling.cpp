// Pools. Windows that tile the image need no indices, so they fuse with their neighbours.
#include <limits>

#include "compiler/ops/windows.hpp"

namespace tenon::ops {
namespace {

struct Pool : Windows {
  explicit Pool(Node node)
      : Windows(node, only_input(node).shape(), node.attrs().ints("kernel")), x(node.input(0)) {}

  bool padded() const { return padding != Shape{0, 0}; }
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
    if (!padded()) return patches();
    const Value inside = in_range(pixels(x.graph()), image[1] * image[2]);
    return select(reshape(inside, {count[0], count[1], kernel[0], kernel[1], 1}), patches(),
                  -std::numeric_limits<double>::infinity());
  }

  Value x;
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
  const auto [window, tap] = pool.cover(node.graph());
  const Value winners = gather_pixels(argmax(pool.candidates(), pool.tap_axes()), window);
  Shape per_channel = tap.shape();
  per_channel.push_back(1);
  const Value won = equal(winners, reshape(cast(tap, TENON_I32), per_channel));
  return reshape(sum(select(won, gather_pixels(dy[0], window), 0), {3, 4}), pool.image);
}

Values decompose_avg_pool(Node node) {
  const Pool pool(node);
  return {reshape(mean(pool.patches(), pool.tap_axes()), node.output().shape())};
}

Value avg_pool_gradient(Node node, const Values& dy, size_t /*input*/) {
  const Pool pool(node);
  const Value total = pool.tiles()
                          ? broadcast(pool.per_tile(dy[0]), pool.tiled_shape())
                          : sum(gather_pixels(dy[0], pool.cover(node.graph()).window), {3, 4});
  return reshape(total, pool.image) * (1 / static_cast<double>(pool.taps()));
}

}  // namespace

void offer_pooling(const Registrar& registrar) {
  registrar.op(
      {"tenon.max_pool2d", "The largest value in each window", {kKernel, kStride, kPadding}},
      {infer_pool, max_pool_gradient, decompose_max_pool});
  registrar.op({"tenon.avg_pool2d",
                "The mean of each window, padding included",
                {kKernel, kStride, kPadding}},
               {infer_pool, avg_pool_gradient, decompose_avg_pool});
}

}  // namespace tenon::ops
