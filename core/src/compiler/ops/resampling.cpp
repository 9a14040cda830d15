// Resizing and adaptive pools. Along each axis, a new pixel is made of a few neighbouring old ones.
// The forward pass gathers those, and the gradient gathers the new pixels that an old one went
// into, so nothing is scattered. Each is one loop, beside a small table of indices and weights.
#include "compiler/ops/windows.hpp"

namespace tenon::ops {
namespace {

constexpr int64_t kMaxSide = 1 << 24;
constexpr Option kNewSize{"size", TENON_OPTION_INTS, nullptr, "The result's height and width"};
constexpr Option kMode{.name = "mode",
                       .kind = TENON_OPTION_TEXT,
                       .fallback = nullptr,
                       .help = "How pixels are blended",
                       .choices = "nearest|nearest_exact|bilinear|bicubic"};
constexpr Option kAlignCorners{"align_corners", TENON_OPTION_BOOL, "false",
                               "The corner pixels' centres coincide, instead of the edges"};

// One axis. All pixels are I64, and a run may include some of weight zero or outside the image.
struct Blend {
  int64_t from;
  int64_t to;
  int64_t taps;                                 // the run of old pixels in a new one
  std::function<Value(Value)> first_tap;        // of a new pixel
  int64_t readers;                              // the run of new pixels that an old one is in
  std::function<Value(Value)> first_reader;     // of an old pixel
  std::function<Value(Value, Value)> weight{};  // F32, in a new pixel, of an old one
};

int64_t ceiling(int64_t count, int64_t unit) { return (count + unit - 1) / unit; }

Blend unchanged(int64_t length) {
  const auto same = [](Value pixel) { return pixel; };
  return {length, length, 1, same, 1, same, [](Value pixel, Value) {
            return constant(pixel.graph(), TENON_F32, pixel.shape(), 1);
          }};
}

// The source is rounded in F32, as PyTorch rounds it, so the readers allow for one more each way.
Blend nearest(int64_t from, int64_t to, bool by_centres) {
  const auto source = [=](Value pixel) {
    const float scale = static_cast<float>(from) / static_cast<float>(to);
    const Value position = cast(pixel, TENON_F32) + (by_centres ? 0.5 : 0.0);
    return minimum(cast(position * scale, TENON_I64), from - 1);
  };
  return {from,
          to,
          1,
          source,
          ceiling(to, from) + 3,
          [=](Value old) { return old * to / from - 1; },
          [=](Value pixel, Value old) { return cast(equal(source(pixel), old), TENON_F32); }};
}

// Keys 1981, with PyTorch's a = -0.75.
Value cubic_weight(Value x) {
  const Value near = (1.25 * x - 2.25) * x * x + 1;
  return select(less(x, 1), near, select(less(x, 2), (x - 1) * (x - 2) * (x - 2) * -0.75, 0));
}

// New pixel i lies at (step * i + start) / unit among the old ones, and the edges' pixels repeat.
// Whole numbers keep that exact in an image of any size.
Blend interpolated(int64_t from, int64_t to, bool is_cubic, bool aligns_corners) {
  const int64_t step = aligns_corners ? from - 1 : 2 * from;
  const int64_t start = aligns_corners ? 0 : from - to;
  const int64_t unit = aligns_corners ? std::max<int64_t>(to - 1, 1) : 2 * to;
  const int64_t radius = is_cubic ? 2 : 1;
  const auto weight = [=](Value pixel, Value old) {
    const auto at = [&](auto place) {
      const Value distance = minimum(abs(pixel * step + start - place * unit), radius * unit);
      return is_cubic ? cubic_weight(cast(distance, TENON_F32) / unit)
                      : cast(unit - distance, TENON_F32) / unit;
    };
    Value total = at(old);
    for (int64_t beyond = 1; beyond <= radius; ++beyond) {
      total = total + select(equal(old, 0), at(-beyond), 0) +
              select(equal(old, from - 1), at(from - 1 + beyond), 0);
    }
    return total;
  };
  // Each division is of a number that is not negative.
  const auto first_tap = [=](Value pixel) { return (pixel * step + start + unit) / unit - radius; };
  const auto first_reader = [=](Value old) {
    return step == 0 ? old : maximum((old - radius) * unit - start + step, 0) / step;
  };
  const int64_t readers = step == 0 ? to : std::min(to, ceiling(2 * radius * unit, step));
  return {from, to, 2 * radius, first_tap, readers, first_reader, weight};
}

// Window i reaches from floor(i * from / to) up to ceil((i + 1) * from / to).
Blend adaptive(int64_t from, int64_t to) {
  const auto start = [=](Value window) { return window * from / to; };
  const auto weight = [=](Value window, Value old) {
    const Value end = ((window + 1) * from + (to - 1)) / to;
    return select(less(start(window) - 1, old) * less(old, end),
                  1 / cast(end - start(window), TENON_F32), 0);
  };
  const auto longest = [](int64_t a, int64_t b) { return ceiling(a, b) + (a % b == 0 ? 0 : 1); };
  return {from,
          to,
          longest(from, to),
          start,
          longest(to, from),
          [=](Value old) { return old * to / from; },
          weight};
}

// All [rows, columns, A, B], for the pixels of the result or, in reverse, of the input.
struct Links {
  Value pixels;  // on the other side, row-major, or -1
  Value weights;
  Value taps;  // the link's number among those of its new pixel
};

class Resampling {
 public:
  explicit Resampling(Node node)
      : x_(only_input(node)), image_(x_.shape()), size_(node.attrs().ints("size")) {
    require_real(x_);
    require_rank("the images", image_, 4);
    const auto allowed = [](int64_t side) { return side >= 1 && side <= kMaxSide; };
    require(size_.size() == 2 && std::ranges::all_of(size_, allowed),
            "'size' must be two numbers from 1 to ", kMaxSide, ", not ", size_);
    require(allowed(image_[1]) && allowed(image_[2]), "the images ", image_, " are too large");
    const std::string mode = node.op() == "tenon.resize" ? node.attrs().string("mode") : "";
    const bool aligns = node.attrs().flag("align_corners");
    const bool picks = mode == "nearest" || mode == "nearest_exact";
    require(node.op() != "tenon.resize" || picks || mode == "bilinear" || mode == "bicubic",
            "'mode' must be one of ", kMode.choices, ", not '", mode, "'");
    require(!picks || !aligns, "'align_corners' is for the modes that blend pixels");
    for (const int axis : {0, 1}) {
      const int64_t from = image_[1 + axis];
      const int64_t to = size_[axis];
      blends_.push_back(from == to     ? unchanged(to)
                        : mode.empty() ? adaptive(from, to)
                        : picks        ? nearest(from, to, mode != "nearest")
                                       : interpolated(from, to, mode == "bicubic", aligns));
      repeats_ &= (picks || from == to) && to % from == 0;
      tiles_ &= mode.empty() && from % to == 0;
    }
  }

  Shape result_shape() const { return {image_[0], size_[0], size_[1], image_[3]}; }

  Value blend() const {
    if (repeats_ || tiles_) return by_tiles(x_, result_shape(), tile_share());
    return reshape(weighted_sum(x_, links(false)), result_shape());
  }
  Value blend_gradient(Value dy) const {
    if (repeats_ || tiles_) return by_tiles(dy, image_, tile_share());
    return reshape(weighted_sum(dy, links(true)), image_);
  }

  Value maxima() const {
    const Value found = tiles_ ? max(tiled(x_, size_), {2, 4}) : max(candidates(), {3, 4});
    return reshape(found, result_shape());
  }
  Value maxima_gradient(Value dy) const {
    if (tiles_) return reshape(max_gradient(tiled(x_, size_), {2, 4}, tiled(dy, size_)), image_);
    const Links reverse = links(true);
    return route_to_maxima(candidates(), {reverse.pixels, reverse.taps}, dy);
  }

 private:
  // As so many tiles down and across, whose own axes are 2 and 4.
  static Value tiled(Value x, const Shape& tiles) {
    return reshape(
        x, {x.dim(0), tiles[0], x.dim(1) / tiles[0], tiles[1], x.dim(2) / tiles[1], x.dim(3)});
  }
  double tile_share() const {
    return tiles_ ? static_cast<double>(size_[0] * size_[1]) / (image_[1] * image_[2]) : 1;
  }
  // Whole factors need no indices, so they fuse with their neighbours.
  static Value by_tiles(Value x, const Shape& shape, double share) {
    const Shape tiles{std::min(x.dim(1), shape[1]), std::min(x.dim(2), shape[2])};
    const Value moved = x.elements() > element_count(shape)
                            ? sum(tiled(x, tiles), {2, 4})
                            : broadcast(tiled(x, tiles), {shape[0], tiles[0], shape[1] / tiles[0],
                                                          tiles[1], shape[2] / tiles[1], shape[3]});
    return share == 1 ? reshape(moved, shape) : reshape(moved, shape) * share;
  }

  static Value weighted_sum(Value x, const Links& links) {
    const Value weights = for_all_channels(cast(links.weights, x.dtype()));
    return sum(gather_pixels(x, links.pixels) * weights, {3, 4});
  }

  Value candidates() const {
    const Value pixels = links(false).pixels;
    return pool_candidates(gather_pixels(x_, pixels), pixels, image_);
  }

  Links links(bool reverse) const {
    const tenon_dtype dtype = index_dtype(std::max(image_[1] * image_[2], size_[0] * size_[1]));
    Links along[2];
    for (const int axis : {0, 1}) {
      const Blend& blend = blends_[axis];
      Shape shape(4, 1);
      shape[axis] = reverse ? blend.from : blend.to;
      shape[2 + axis] = reverse ? blend.readers : blend.taps;
      const Value own = iota(x_.graph(), TENON_I64, shape, axis);
      const Value other = (reverse ? blend.first_reader : blend.first_tap)(own) +
                          iota(x_.graph(), TENON_I64, shape, 2 + axis);
      const auto [pixel, old] = reverse ? std::pair(other, own) : std::pair(own, other);
      const Value inside = in_range(other, reverse ? blend.to : blend.from);
      along[axis] = {cast(other, dtype), select(inside, blend.weight(pixel, old), 0),
                     cast(old - blend.first_tap(pixel), dtype)};
    }
    const auto& [down, across] = along;
    const Value weights = down.weights * across.weights;
    const int64_t columns = reverse ? size_[1] : image_[2];
    return {select(weights, down.pixels * columns + across.pixels, -1), weights,
            down.taps * blends_[1].taps + across.taps};
  }

  Value x_;
  Shape image_;
  Shape size_;
  std::vector<Blend> blends_;  // down, then across
  bool repeats_ = true;        // each old pixel becomes a tile
  bool tiles_ = true;          // each tile becomes a new pixel
};

Types infer_resampling(Node node) {
  const Shape shape = Resampling(node).result_shape();
  return {make_type(node.input(0).dtype(), shape)};
}

}  // namespace

void offer_resampling(const Registrar& registrar) {
  const Op blending{
      infer_resampling,
      [](Node node, const Values& dy, size_t) { return Resampling(node).blend_gradient(dy[0]); },
      [](Node node) { return Values{Resampling(node).blend()}; }};
  registrar.op({"tenon.resize", "Images in another size", {kNewSize, kMode, kAlignCorners}},
               blending);
  registrar.op({"tenon.adaptive_avg_pool2d", "The means of so many windows", {kNewSize}}, blending);
  registrar.op(
      {"tenon.adaptive_max_pool2d", "The largest values of so many windows", {kNewSize}},
      {infer_resampling,
       [](Node node, const Values& dy, size_t) { return Resampling(node).maxima_gradient(dy[0]); },
       [](Node node) { return Values{Resampling(node).maxima()}; }});
}

}  // namespace tenon::ops
