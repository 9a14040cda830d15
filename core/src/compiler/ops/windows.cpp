#include "compiler/ops/windows.hpp"

#include <limits>

namespace tenon::ops {
namespace {

constexpr int64_t kMaxWindow = 1 << 24;

void require_pair(const char* name, const Shape& pair, int64_t least) {
  const auto allowed = [&](int64_t value) { return value >= least && value <= kMaxWindow; };
  require(pair.size() == 2 && std::ranges::all_of(pair, allowed), "'", name,
          "' must be two numbers from ", least, " to ", kMaxWindow, ", not ", pair);
}

// Wide enough for every pixel, padding included, and for every tap of every window.
tenon_dtype index_dtype_of(const Windows& w) {
  const auto reach = [&](int axis) {
    return w.image[1 + axis] + 2 * w.padding[axis] + (w.overhangs ? w.stride[axis] : 0);
  };
  const int64_t pixels = reach(0) * reach(1);
  return index_dtype(std::max(pixels, w.count[0] * w.count[1] * w.taps()));
}

Types infer_unfold(Node node) {
  const Value x = only_input(node);
  const Windows windows(node, x.shape(), node.attrs().ints("kernel"));
  return {make_type(x.dtype(), windows.patches_shape())};
}

Value unfold_gradient(Node node, const Values& dy, size_t /*input*/) {
  return Windows(node, node.input(0).shape(), node.attrs().ints("kernel")).fold(dy[0]);
}

Values decompose_unfold(Node node) {
  const Value x = node.input(0);
  const Windows w(node, x.shape(), node.attrs().ints("kernel"));
  if (w.padding != Shape{0, 0}) return {gather_pixels(x, w.pixels(node.graph()))};
  const Shape dense = row_major_strides(w.image);
  return {view(x, w.patches_shape(), 0,
               {dense[0], dense[1] * w.stride[0], dense[2] * w.stride[1], dense[1], dense[2], 1})};
}

Windows folded_windows(Node node) {
  const Shape patches = only_input(node).shape();
  require_rank("the patches", patches, 6);
  return {node, read_shape(node), {patches[3], patches[4]}};
}

Types infer_fold(Node node) {
  const Windows windows = folded_windows(node);
  const Value patches = node.input(0);
  require(patches.shape() == windows.patches_shape(), "the images ", windows.image,
          " have the patches ", windows.patches_shape(), ", not ", patches.shape());
  return {make_type(patches.dtype(), windows.image)};
}

Value fold_gradient(Node node, const Values& dy, size_t /*input*/) {
  return folded_windows(node).unfold(dy[0]);
}

// Each pixel fetches its own terms, so nothing is scattered.
Value sum_patches(const Windows& windows, Value patches) {
  const auto [window, tap] = windows.cover(patches.graph());
  return reshape(sum(gather_pixels(patches, window * windows.taps() + tap), {3, 4}), windows.image);
}

Values decompose_fold(Node node) { return {sum_patches(folded_windows(node), node.input(0))}; }

}  // namespace

Windows::Windows(Node node, Shape image_shape, Shape kernel_shape)
    : image(std::move(image_shape)),
      kernel(std::move(kernel_shape)),
      stride(node.attrs().ints("stride")),
      padding(node.attrs().ints("padding")),
      dilation(node.attrs().has("dilation") ? node.attrs().ints("dilation") : Shape{1, 1}) {
  require_rank("the images", image, 4);
  require_pair("kernel", kernel, 1);
  require_pair("stride", stride, 1);
  require_pair("padding", padding, 0);
  require_pair("dilation", dilation, 1);
  const bool rounds_up = node.attrs().flag("ceil_mode");
  for (const int axis : {0, 1}) {
    const int64_t step = stride[axis];
    const int64_t room =
        image[1 + axis] + 2 * padding[axis] - (kernel[axis] - 1) * dilation[axis] - 1;
    const int64_t allowed = room + (rounds_up ? step - 1 : 0);
    require(allowed >= 0, "the kernel ", kernel, is_dilated() ? ", dilated," : "",
            " is larger than the images ", image, " with the padding ", padding);
    int64_t last = allowed / step;
    // As in PyTorch, rounding up adds no window that starts past the image.
    if (rounds_up && last * step >= image[1 + axis] + padding[axis]) --last;
    overhangs |= last * step > room;
    count.push_back(last + 1);
  }
}

Value Windows::pixels(Graph graph) const {
  const Shape shape{count[0], count[1], kernel[0], kernel[1]};
  const tenon_dtype dtype = index_dtype_of(*this);
  const auto coordinate = [&](int axis) {
    return iota(graph, dtype, shape, axis) * stride[axis] +
           iota(graph, dtype, shape, 2 + axis) * dilation[axis] - padding[axis];
  };
  const Value column = coordinate(1);
  return select(in_range(column, image[2]), coordinate(0) * image[2] + column, -1);
}

Windows::Cover Windows::cover(Graph graph) const {
  const auto overlaps = [&](int axis) {
    return dilation[axis] > 1 ? kernel[axis] : (kernel[axis] - 1) / stride[axis] + 1;
  };
  const Shape shape{image[1], image[2], overlaps(0), overlaps(1)};
  const tenon_dtype dtype = index_dtype_of(*this);
  Cover along[2];
  Value covers[2];
  for (const int axis : {0, 1}) {
    const Value padded = iota(graph, dtype, shape, axis) + padding[axis];
    const Value choice = iota(graph, dtype, shape, 2 + axis);
    if (dilation[axis] > 1) {
      const Value start = padded - choice * dilation[axis];
      along[axis] = {start / stride[axis], choice};
      covers[axis] = in_range(along[axis].window, count[axis]) * equal(start % stride[axis], 0);
      continue;
    }
    const Value window = padded / stride[axis] - choice;
    along[axis] = {window, padded - window * stride[axis]};
    covers[axis] = in_range(window, count[axis]) * less(along[axis].tap, kernel[axis]);
  }
  const Value both = covers[0] * covers[1];
  return {select(both, along[0].window * count[1] + along[1].window, -1),
          select(both, along[0].tap * kernel[1] + along[1].tap, 0)};
}

Value Windows::unfold(Value x) const {
  if (is_dilated() || overhangs) return gather_pixels(x, pixels(x.graph()));
  return emit("tenon.unfold", {x}, {{"kernel", kernel}, {"stride", stride}, {"padding", padding}});
}

Value Windows::fold(Value patches) const {
  if (is_dilated() || overhangs) return sum_patches(*this, patches);
  return emit("tenon.fold", {patches},
              {{"stride", stride}, {"padding", padding}, {"shape", image}});
}

Value in_range(Value index, int64_t length) { return less(-1, index) * less(index, length); }

Value for_all_channels(Value x) {
  Shape shape = x.shape();
  shape.push_back(1);
  return reshape(x, shape);
}

Value gather_pixels(Value x, Value indices) {
  const int64_t pixels = x.elements() / (x.dim(0) * x.dim(-1));
  return gather(reshape(x, {x.dim(0), pixels, x.dim(-1)}), indices, 1);
}

Value pool_candidates(Value patches, Value pixels, const Shape& image) {
  return select(for_all_channels(in_range(pixels, image[1] * image[2])), patches,
                -std::numeric_limits<double>::infinity());
}

Value route_to_maxima(Value candidates, const Windows::Cover& cover, Value dy) {
  const Value winners = gather_pixels(argmax(candidates, {3, 4}), cover.window);
  const Value won = equal(winners, for_all_channels(cast(cover.tap, TENON_I32)));
  return reshape(sum(select(won, gather_pixels(dy, cover.window), 0), {3, 4}),
                 {dy.dim(0), cover.tap.dim(0), cover.tap.dim(1), dy.dim(3)});
}

void offer_patches(const Registrar& registrar) {
  registrar.op({"tenon.unfold", "The patches under a sliding window", {kKernel, kStride, kPadding}},
               {infer_unfold, unfold_gradient, decompose_unfold});
  registrar.op({"tenon.fold", "Sums patches back into images", {kStride, kPadding, kShape}},
               {infer_fold, fold_gradient, decompose_fold});
}

}  // namespace tenon::ops
