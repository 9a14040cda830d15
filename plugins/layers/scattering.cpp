// The scattering transform (Bruna and Mallat 2013): fixed features of 4 x 4 cells of an image.
//
// Each channel becomes a plane of its own. A plane is cut into cells, whose 16 pixels become
// channels. All wavelets at all places in a cell are then one small convolution over cells, which
// tensor cores can run, where the wavelets themselves have a single input channel.
#include <cmath>
#include <numbers>

#include "layers.hpp"
#include "tenon/images.hpp"

namespace tenon::layers {
namespace {

constexpr int64_t kCell = 4;
constexpr int64_t kCellPixels = kCell * kCell;
constexpr int64_t kReach = 6;  // of the widest wavelet, in pixels
constexpr int64_t kSpan = 4;   // the cells that the wavelets of one cell cover

// With few angles, since the work grows with their square.
constexpr const char* kScatteringExamples = R"(
  inputs = [[3, 8, 8, 1]], options = { angles = 2 }
  inputs = [[2, 8, 8, 3]], options = { angles = 1, standardize = false }
)";

// Morlet wavelets that reach three times `scale` from their centres, which lie `scale` apart. As
// filters over cells, they go by cosine or sine, then by place in the cell, then by angle.
Value cell_filters(Graph graph, int64_t scale, int64_t angles) {
  const int64_t steps = kCell / scale;
  const Shape shape{steps, steps, angles, kSpan, kSpan, kCell, kCell};
  const Shape taps{3, 4, 5, 6};
  const auto along = [&](int axis) { return iota(graph, TENON_F32, shape, axis); };
  const Value y = (along(3) * kCell + along(5) - kReach) / scale - along(0);
  const Value x = (along(4) * kCell + along(6) - kReach) / scale - along(1);
  const Value angle = along(2) * (std::numbers::pi / static_cast<double>(angles));
  const Value forward = x * cos(angle) + y * nn::sin(angle);
  const Value sideways = (y * cos(angle) - x * nn::sin(angle)) / 2;
  const Value bell = select(less(maximum(abs(x), abs(y)), 3.25),
                            exp((forward * forward + sideways * sideways) / (-2 * 0.8 * 0.8)), 0);
  const Value envelope = bell / sum(bell, taps);
  const Value phase = forward * (0.75 * std::numbers::pi);
  const Value cosine = envelope * (cos(phase) - sum(envelope * cos(phase), taps));
  return reshape(concat({cosine, envelope * nn::sin(phase)}, 0), {-1, kSpan, kSpan, kCellPixels});
}

// For each pixel of each cell along one axis, the pixel that a mirror at both ends puts there.
Value mirrored(Value index, int64_t length) {
  return (length - 1) - abs((length - 1) - abs(index - kReach));
}

// Planes are [P, rows of cells, columns of cells, 16]. This adds a mirrored border.
Value with_border(Value planes) {
  const int64_t rows = planes.dim(1);
  const int64_t columns = planes.dim(2);
  const Shape shape{rows + kSpan - 1, columns + kSpan - 1, kCell, kCell};
  const auto along = [&](int axis) { return iota(planes.graph(), TENON_I32, shape, axis); };
  const Value y = mirrored(along(0) * kCell + along(2), rows * kCell);
  const Value x = mirrored(along(1) * kCell + along(3), columns * kCell);
  const Value pixels =
      (y / kCell * columns + x / kCell) * kCellPixels + y % kCell * kCell + x % kCell;
  return gather(reshape(planes, {planes.dim(0), -1}),
                reshape(pixels, {shape[0], shape[1], kCellPixels}), 1);
}

// [P, rows, columns, places in a cell, angles].
Value wavelet_moduli(Value bordered, int64_t scale, int64_t angles) {
  const Value waves = conv2d(bordered, cell_filters(bordered.graph(), scale, angles));
  const int64_t half = waves.dim(3) / 2;
  const Value cosine = slice(waves, 3, 0, half);
  const Value sine = slice(waves, 3, half, half);
  return reshape(sqrt(cosine * cosine + sine * sine + 1e-20),
                 {waves.dim(0), waves.dim(1), waves.dim(2), -1, angles});
}

// From [P, rows, columns, places in a cell, A] to each cell's mean under a Gaussian window, which
// reaches into the neighbouring cells. The result is [P, rows, columns, A].
Value local_means(Value x) {
  constexpr double kDeviation = 1.8;  // in pixels
  const int64_t steps = std::llround(std::sqrt(x.dim(3)));
  const int64_t maps = x.dim(4);
  const Shape shape{maps, 3, 3, steps, steps, maps};
  const auto along = [&](int axis) { return iota(x.graph(), TENON_F32, shape, axis); };
  const auto distance = [&](int axis) {
    return (along(1 + axis) - 1.5 + (along(3 + axis) + 0.5) / steps) * (kCell / kDeviation);
  };
  const Value bell = exp((distance(0) * distance(0) + distance(1) * distance(1)) / -2);
  const Value filters = reshape(select(equal(along(0), along(5)), bell, 0), {maps, 3, 3, -1});
  const auto sums = [&](Value cells) { return conv2d(cells, filters, {.padding = {1, 1}}); };
  const Value cells = reshape(x, {x.dim(0), x.dim(1), x.dim(2), -1});
  return sums(cells) /
         sums(constant(x.graph(), TENON_F32, {1, x.dim(1), x.dim(2), cells.dim(3)}, 1));
}

// Brightness, red against blue, and green against both, which are far less correlated than RGB.
Value opponent_colours(Value images) {
  const Value red = slice(images, 3, 0, 1);
  const Value green = slice(images, 3, 1, 1);
  const Value blue = slice(images, 3, 2, 1);
  return concat({(red + green + blue) / std::numbers::sqrt3, (red - blue) / std::numbers::sqrt2,
                 (red + blue - 2 * green) / std::sqrt(6.0)},
                3);
}

Value scattering(Scope, Options options, Value input) {
  require_images(input);
  require(input.dim(1) % kCell == 0 && input.dim(2) % kCell == 0 &&
              std::min(input.dim(1), input.dim(2)) > kReach,
          "it needs sides that are multiples of 4 and at least 8, but gets ", describe(input));
  const int64_t samples = input.dim(0);
  const int64_t rows = input.dim(1) / kCell;
  const int64_t columns = input.dim(2) / kCell;
  const int64_t channels = input.dim(3);
  const int64_t angles = options.integer("angles");
  const Value colours = channels == 3 && options.flag("opponent") ? opponent_colours(input) : input;
  const Value planes =
      reshape(transpose(reshape(colours, {samples, rows, kCell, columns, kCell, channels}),
                        {0, 5, 1, 3, 2, 4}),
              {samples * channels, rows, columns, kCellPixels});

  const Value bordered = with_border(planes);
  const Value fine = wavelet_moduli(bordered, 1, angles);
  const Value coarse = wavelet_moduli(bordered, 2, angles);
  const Value second = wavelet_moduli(
      with_border(reshape(transpose(fine, {0, 4, 1, 2, 3}), {-1, rows, columns, kCellPixels})), 2,
      angles);

  // Each gives [N, rows, columns, channels x its own].
  const auto by_cell = [&](Value means) {
    const Value split = reshape(means, {samples, -1, rows * columns, means.dim(-1)});
    return reshape(transpose(split, {0, 2, 1, 3}), {samples, rows, columns, -1});
  };
  const auto features = [&](Value moduli, int64_t count) {
    const Value means = local_means(moduli);
    if (!options.flag("standardize")) return by_cell(means);
    const Value standard = nn::standardize(reshape(means, {samples * channels, -1}), {1}, 1e-6);
    const auto share = static_cast<double>((angles + 1) * (angles + 1)) / 3;
    return by_cell(reshape(standard, means.shape()) *
                   std::sqrt(share / static_cast<double>(count)));
  };
  const Value all = concat({features(second, angles * angles), features(fine, angles),
                            features(coarse, angles), by_cell(mean(planes, {3}))},
                           3);
  return pad(all, 3, 0, (8 - all.dim(3) % 8) % 8);
}

}  // namespace

void offer_scattering(const Registrar& registrar) {
  offer_on_reals(
      registrar,
      {"scattering",
       "Fixed wavelet features of each 4 x 4 cell of an image, which need no training",
       {{"angles", TENON_OPTION_INT, "8", "Directions of the wavelets", 1, 16},
        {"opponent", TENON_OPTION_BOOL, "true",
         "Turn three channels from RGB into brightness and two differences first"},
        {"standardize", TENON_OPTION_BOOL, "true",
         "Give each of a channel's three sets of wavelet features mean 0 and the same energy, in "
         "each image"}},
       kScatteringExamples},
      scattering);
}

}  // namespace tenon::layers
