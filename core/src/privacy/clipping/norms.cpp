#include "privacy/clipping/norms.hpp"

#include <cmath>

#include "compiler/ops/windows.hpp"
#include "privacy/clipping/blocks.hpp"
#include "tenon/images.hpp"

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

Value row_sums(Value x) {
  return reshape(sum(reshape(x, {x.dim(0), x.elements() / x.dim(0)}), {1}), {x.dim(0)});
}

// A convolution as a product of output gradients and patches.
struct Patches {
  explicit Patches(const Convolution& conv)
      : images(conv.images),
        how(conv.how),
        samples(conv.samples),
        weight(conv.node->read_attrs().ints("shape")),
        windows(conv.node, images.shape(), {weight[1], weight[2]}),
        count(conv.copies() * windows.count[0] * windows.count[1]),
        pixels(images.dim(1) * images.dim(2)),
        sizes{static_cast<double>(count), static_cast<double>(weight[0]),
              static_cast<double>(windows.taps() * weight[3])} {}

  double unfolding_cost() const {
    return sizes.count * sizes.q * kMemoryCost + sizes.gram_cost(sizes.q);
  }
  double pixel_cost(double gather_cost) const {
    if (samples != images.dim(0)) return INFINITY;
    const auto area = static_cast<double>(pixels);
    return area * area * (weight[3] + kMemoryCost) +
           sizes.count * sizes.count * windows.taps() * gather_cost;
  }

  // Where patches overlap much, their products are sums of a few products of pixels.
  Value gram_matrices(double gather_cost) const {
    if (unfolding_cost() <= pixel_cost(gather_cost)) {
      return gram(reshape(windows.unfold(images), {samples, count, -1}), how);
    }
    const Value of_pixels = gram(reshape(images, {samples, pixels, weight[3]}), how);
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
  Multiplying how;
  int64_t samples;
  Shape weight;
  ops::Windows windows;
  int64_t count;
  int64_t pixels;
  Sizes sizes;
};

// What the ghost method knows of each sample's gradient, a sum of outer products. Where those
// nearly cancel, rounding errors stay as large as they are, so the margins are in terms of `gross`.
struct Ghost {
  Value net;         // [N], the squared norm
  Value gross;       // [N], the sum of the products' norms
  double count;      // of the products
  double additions;  // the most that any number in `net` went through
  // The norm and the weighted sum read the same bf16 copy of each factor.
  bool shares_factors = false;

  Value with_margins(tenon_precision precision) const {
    const Value square = maximum(net, 0);
    const double worst_sum = additions * 0x1p-23;
    Value summing_error = full_like(net, worst_sum);
    if (precision == TENON_PRECISION_FP32) {
      // That worst case would cost strict runs their fourth digit, and is kept for where it
      // matters.
      const Value cancels = less(square * (16 * count), gross * gross);
      summing_error = select(cancels, summing_error, std::sqrt(additions) * 0x1p-24);
    }
    // Either may round each factor, or else the weighted sum alone rounds the one that it scales.
    const double u = operand_rounding(precision);
    const double rounding = shares_factors ? u + worst_sum : 4 * u;
    const Value norm = sqrt(square + summing_error * gross * gross) + gross * rounding;
    return norm * norm;
  }
};

// [N, T], from the rows' Gram matrices.
Value squared_lengths(Value matrices) {
  const int64_t count = matrices.dim(1);
  return ops::view(matrices, {matrices.dim(0), count}, 0, {count * count, count + 1}) + kFloor;
}

// From the two factors' Gram matrices, [N, T, T], with no gradient formed.
Ghost ghost_of(Value left, Value right, const Sizes& sizes) {
  const Value gross = row_sums(sqrt(squared_lengths(left) * squared_lengths(right)));
  return {row_sums(left * right), gross, sizes.count, sizes.p + sizes.q + sizes.count};
}

Ghost ghost_of(const Product& product) {
  // A sum over a factor's columns runs through one block, and then over the blocks.
  const auto additions = [&](Value factor) {
    const int64_t width = product.how.block_width(factor);
    const int64_t later_blocks = (factor.dim(2) - 1) / width;
    return static_cast<double>(width + later_blocks);
  };
  const Value left = gram(product.left, product.how);
  Ghost ghost =
      ghost_of(left, gram(product.right, product.how),
               {sizes_of(product).count, additions(product.left), additions(product.right)});
  ghost.shares_factors = product.how.stores(product.left) && product.how.stores(product.right);
  return ghost;
}

Value merged_updates(const Lookup& lookup) {
  return emit("tenon.merge_rows", {lookup.updates, lookup.indices}, {{"size", lookup.rows}});
}

// The merged updates go to different rows, so together they count as one more outer product.
Ghost ghost_of(const Tied& tied, tenon_precision precision) {
  const auto& [product, lookup] = tied;
  const int64_t samples = product.left.dim(0);
  const int64_t count = product.left.dim(1);
  const int64_t reads = lookup.indices.dim(1);
  const Shape pairs{samples, count, reads};
  const Value updates = merged_updates(lookup);
  const Value update_squares = reshape(sum(updates * updates, {2}), {samples, 1, reads}) + kFloor;
  const Value right_squares =
      reshape(squared_lengths(gram(product.right, product.how)), {samples, count, 1});

  const Value rows = broadcast(reshape(lookup.indices, {samples, 1, reads}), pairs);
  const Value picked =
      reshape(emit("tenon.batched_gather",
                   {reshape(product.left, {samples * count, product.left.dim(2), 1}),
                    reshape(rows, {samples * count, reads})}),
              pairs);
  // The Gram matrices may see the factors rounded otherwise than this term does.
  const Value slack =
      abs(picked) * sqrt(right_squares) * sqrt(update_squares) * (4 * operand_rounding(precision));
  const Value cross =
      row_sums(picked * product.how.multiply(product.right, updates, false, true) + slack);

  const Ghost ghost = ghost_of(product);
  const Value looked_up = row_sums(update_squares);
  // The gather stores the left factor whole, however wide it is.
  return {ghost.net + looked_up + 2 * cross, ghost.gross + sqrt(looked_up), ghost.count + 1,
          ghost.additions + static_cast<double>(reads), product.how.stores(product.right)};
}

}  // namespace

double operand_rounding(tenon_precision precision) {
  if (precision == TENON_PRECISION_FP32) return 0x1p-23;
  return precision == TENON_PRECISION_TF32 ? 0x1p-10 : 0x1p-8;
}

Term cheapest(Term term, tenon_precision precision, double gather_cost) {
  const bool is_narrow = precision == TENON_PRECISION_BF16;
  if (auto* tied = std::get_if<Tied>(&term)) {
    const Sizes s = sizes_of(tied->product);
    tied->product.how.in_blocks = is_narrow;
    if (s.p * s.q < s.count * s.count) return form(term);
  } else if (auto* product = std::get_if<Product>(&term)) {
    const Sizes s = sizes_of(*product);
    product->how.in_blocks = is_narrow && s.count > 1;
    const double ghost = s.gram_cost(s.p) + s.gram_cost(s.q) + s.product_cost();
    // All formed gradients are in memory at once, so one may take twice its factors' bytes at most.
    const bool is_small = s.p * s.q <= (is_narrow ? 1 : 2) * s.count * (s.p + s.q);
    if (s.count > 1 && is_small && s.forming_cost() < ghost) {
      // Only widened factors are copies.
      product->how.in_blocks &= !product->how.rounds;
      return form(term);
    }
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
    return ghost_of(*product).with_margins(precision);
  }
  if (const auto* tied = std::get_if<Tied>(&term)) {
    return ghost_of(*tied, precision).with_margins(precision);
  }
  if (const auto* conv = std::get_if<Convolution>(&term)) {
    const Patches patches(*conv);
    const Value dy = conv->output_gradient;
    return ghost_of(gram(reshape(dy, {conv->samples, patches.count, dy.dim(3)}), conv->how),
                    patches.gram_matrices(gather_cost), patches.sizes)
        .with_margins(precision);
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
    // Where the cleared factor is read in place, only the narrower one is copied.
    Multiplying how = product->how;
    how.in_blocks &= !how.skips_samples;
    const bool scales_right = how.skips_samples && product->right.dim(2) <= product->left.dim(2);
    return product->without_spare_rows(
        outer_products(product->left, product->right, how, [&](Value a, Value b) {
          return how.multiply(stacked(scales_right ? cleared(a) : scaled(a)),
                              stacked(scales_right ? scaled(b) : cleared(b)), true, false);
        }));
  }
  if (const auto* tied = std::get_if<Tied>(&term)) {
    return weighted_sum(tied->product, weights) + weighted_sum(tied->lookup, weights);
  }
  if (const auto* conv = std::get_if<Convolution>(&term)) {
    // A pixel under no patch is in no norm, and a kernel may still multiply it by zero. The
    // largest numbers round to infinity on the way.
    const Value images = select(less(abs(conv->images), 0x1p127), conv->images, 0);
    const Value dy = conv->output_gradient;
    const Value scaled_dy = reshape(scaled(reshape(dy, {conv->samples, -1})), dy.shape());
    const Sliding sliding = sliding_of(conv->node);
    if (conv->how.rounds && sliding.is_plain()) {
      return Convolution{conv->how.operand(images), conv->how.operand(scaled_dy), conv->node, 1}
          .by_sets(1, true);
    }
    return sliding.emit("_weight_gradient", {images, scaled_dy},
                        {{"shape", conv->node->read_attrs().ints("shape")}, {"wide", true}});
  }
  if (const auto* lookup = std::get_if<Lookup>(&term)) {
    return scatter_add(scaled(merged_updates(*lookup)), lookup->indices, lookup->rows);
  }
  return sum(scaled(std::get<Formed>(term).gradients), {0});
}

}  // namespace tenon::clipping
