#include "privacy/clipping/norms.hpp"

#include <cmath>

#include "compiler/ops/windows.hpp"

namespace tenon::clipping {
namespace {

// Added to squared lengths, so that a factor whose squares underflow cannot hide a huge partner.
constexpr double kFloor = 1e-20;
// Writing a number and reading it twice takes as long as about this many multiplications.
constexpr double kMemoryCost = 48;

// A sample's gradient is the sum of `count` outer products of `p` by `q` numbers.
struct Sizes {
  double count;
  double p;
  double q;

  double forming_cost() const { return (count + kMemoryCost) * p * q; }
  double product_cost() const { return count * p * q; }
  double gram_cost(double width) const { return count * count * (width + kMemoryCost); }
};

Sizes sizes_of(const Product& product) {
  return {static_cast<double>(product.left.dim(1)), static_cast<double>(product.left.dim(2)),
          static_cast<double>(product.right.dim(2))};
}

Value gram(Value rows) { return ops::wide_matmul(rows, rows, false, true); }

Value row_sums(Value x) {
  return reshape(sum(reshape(x, {x.dim(0), x.elements() / x.dim(0)}), {1}), {x.dim(0)});
}

// A convolution as a product of output gradients and patches.
struct Patches {
  explicit Patches(const Convolution& conv)
      : images(conv.images),
        weight(conv.node->read_attrs().ints("shape")),
        windows(conv.node, images.shape(), {weight[1], weight[2]}),
        count(windows.count[0] * windows.count[1]),
        pixels(images.dim(1) * images.dim(2)),
        sizes{static_cast<double>(count), static_cast<double>(weight[0]),
              static_cast<double>(windows.taps() * weight[3])} {}

  double unfolding_cost() const {
    return sizes.count * sizes.q * kMemoryCost + sizes.gram_cost(sizes.q);
  }
  double pixel_cost(double gather_cost) const {
    const auto area = static_cast<double>(pixels);
    return area * area * (weight[3] + kMemoryCost) +
           sizes.count * sizes.count * windows.taps() * gather_cost;
  }

  // Where patches overlap much, their products are sums of a few products of pixels.
  Value gram_matrices(double gather_cost) const {
    const int64_t samples = images.dim(0);
    if (unfolding_cost() <= pixel_cost(gather_cost)) {
      return gram(reshape(windows.unfold(images), {samples, count, windows.taps() * weight[3]}));
    }
    const Value of_pixels = gram(reshape(images, {samples, pixels, weight[3]}));
    const Value covered = cast(windows.pixels(images.graph()), ops::index_dtype(pixels * pixels));
    const Value by_tap = transpose(reshape(covered, {count, windows.taps()}), {1, 0});
    const Value first = reshape(by_tap, {windows.taps(), count, 1});
    const Value second = reshape(by_tap, {windows.taps(), 1, count});
    const Value inside = ops::in_range(first, pixels) * ops::in_range(second, pixels);
    const Value pairs = select(inside, first * pixels + second, -1);
    return reshape(sum(gather(reshape(of_pixels, {samples, pixels * pixels}), pairs, 1), {1}),
                   {samples, count, count});
  }

  Value images;
  Shape weight;
  ops::Windows windows;
  int64_t count;
  int64_t pixels;
  Sizes sizes;
};

// The ghost method: from the two factors' Gram matrices, [N, T, T], with no gradient formed.
//
// Where a sample's T outer products nearly cancel, rounding errors stay as large as the products,
// so the margins are in terms of `gross`, the sum of their norms.
Value ghost_norms(Value left, Value right, const Sizes& sizes, tenon_precision precision) {
  const int64_t count = left.dim(1);
  const auto lengths = [&](Value matrices) {
    return ops::view(matrices, {left.dim(0), count}, 0, {count * count, count + 1}) + kFloor;
  };
  const Value gross = row_sums(sqrt(lengths(left) * lengths(right)));
  const Value net = maximum(row_sums(left * right), 0);

  const double additions = sizes.p + sizes.q + sizes.count;
  Value summing_error = full_like(net, additions * 0x1p-23);
  if (precision == TENON_PRECISION_FP32) {
    // That worst case would cost strict runs their fourth digit, and is kept for where it matters.
    const Value cancels = less(net * (16 * sizes.count), gross * gross);
    summing_error = select(cancels, summing_error, std::sqrt(additions) * 0x1p-24);
  }
  const Value norm =
      sqrt(net + summing_error * gross * gross) + gross * (4 * operand_rounding(precision));
  return norm * norm;
}

Value merged_updates(const Lookup& lookup) {
  return emit("tenon.merge_rows", {lookup.updates, lookup.indices}, {{"size", lookup.rows}});
}

}  // namespace

double operand_rounding(tenon_precision precision) {
  if (precision == TENON_PRECISION_FP32) return 0x1p-23;
  return precision == TENON_PRECISION_TF32 ? 0x1p-10 : 0x1p-8;
}

Term cheapest(const Term& term, double gather_cost) {
  if (const auto* product = std::get_if<Product>(&term)) {
    const Sizes s = sizes_of(*product);
    const double ghost = s.gram_cost(s.p) + s.gram_cost(s.q) + s.product_cost();
    if (s.count > 1 && s.forming_cost() < ghost) return form(term);
  } else if (const auto* conv = std::get_if<Convolution>(&term)) {
    const Patches patches(*conv);
    const Sizes& s = patches.sizes;
    const double ghost = s.gram_cost(s.p) + s.product_cost() +
                         std::min(patches.unfolding_cost(), patches.pixel_cost(gather_cost));
    if (s.forming_cost() < ghost) return form(term);
  }
  return term;
}

Value squared_norms(const Term& term, tenon_precision precision, double gather_cost) {
  const auto squares = [](Value x) { return row_sums(x * x); };
  if (const auto* product = std::get_if<Product>(&term)) {
    if (product->left.dim(1) == 1) {
      return (squares(product->left) + kFloor) * (squares(product->right) + kFloor);
    }
    return ghost_norms(gram(product->left), gram(product->right), sizes_of(*product), precision);
  }
  if (const auto* conv = std::get_if<Convolution>(&term)) {
    const Patches patches(*conv);
    const Value dy = conv->output_gradient;
    return ghost_norms(gram(reshape(dy, {dy.dim(0), patches.count, dy.dim(3)})),
                       patches.gram_matrices(gather_cost), patches.sizes, precision);
  }
  if (const auto* lookup = std::get_if<Lookup>(&term)) return squares(merged_updates(*lookup));
  return squares(std::get<Formed>(term).gradients);
}

Value weighted_sum(const Term& term, Value weights) {
  const auto along = [&](Value x) {
    Shape column(x.rank(), 1);
    column[0] = x.dim(0);
    return reshape(weights, column);
  };
  // Zero times infinity is not zero, so both factors are cleared.
  const auto cleared = [&](Value x) { return select(along(x), x, 0); };
  const auto scaled = [&](Value x) { return cleared(x * along(x)); };
  if (const auto* product = std::get_if<Product>(&term)) {
    const auto stacked = [](Value x) { return reshape(x, {x.dim(0) * x.dim(1), x.dim(2)}); };
    return ops::wide_matmul(stacked(scaled(product->left)), stacked(cleared(product->right)), true,
                            false);
  }
  if (const auto* conv = std::get_if<Convolution>(&term)) {
    const AttrsView attrs = conv->node->read_attrs();
    // A pixel under no patch is in no norm, and a kernel may still multiply it by zero.
    const Value images = select(less(abs(conv->images), INFINITY), conv->images, 0);
    return emit("tenon.conv2d_weight_gradient", {images, scaled(conv->output_gradient)},
                {{"stride", attrs.ints("stride")},
                 {"padding", attrs.ints("padding")},
                 {"shape", attrs.ints("shape")},
                 {"wide", true}});
  }
  if (const auto* lookup = std::get_if<Lookup>(&term)) {
    return scatter_add(scaled(merged_updates(*lookup)), lookup->indices, lookup->rows);
  }
  return sum(scaled(std::get<Formed>(term).gradients), {0});
}

}  // namespace tenon::clipping
