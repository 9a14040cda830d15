// From images of any size to a sequence of patches.
#include "interpolation.hpp"
#include "projection.hpp"

namespace tenon::layers {
namespace {

Value normalize_channels(Scope scope, Options options, Value input) {
  require_images(input);
  const std::vector<double> means = options.reals("mean");
  const std::vector<double> deviations = options.reals("std");
  const int64_t channels = std::ssize(means);
  require(deviations.size() == means.size(), "'mean' and 'std' must have as many numbers");
  require(channels == 1 || input.dim(3) == 1 || input.dim(3) == channels, "it has numbers for ",
          channels, " channels, but gets ", describe(input));
  return (input - nn::array(scope.graph(), TENON_F32, {channels}, means)) /
         nn::array(scope.graph(), TENON_F32, {channels}, deviations);
}

// Scales axis 1, and moves it to the end.
Value scale_first_axis(Options options, Value x, int64_t length) {
  const Value moved = transpose(x, {0, 2, 3, 1});
  if (length == x.dim(1)) return moved;
  const bool is_bicubic = options.string("filter") == "bicubic";
  return matmul(moved, pillow_weights(x.graph(), x.dim(1), length, is_bicubic), false, true);
}

Value resize(Scope, Options options, Value input) {
  require_images(input);
  const Shape size = read_pair(options, "size");
  if (size == Shape{input.dim(1), input.dim(2)}) return input;
  const Value planes =
      scale_first_axis(options, scale_first_axis(options, input, size[0]), size[1]);
  return transpose(planes, {0, 2, 3, 1});
}

// A convolution whose stride is its kernel, as one product. Pixels past the last patch are unused.
Value patch_embedding(Scope scope, Options options, Value input) {
  require_images(input);
  const int64_t side = options.integer("patch");
  const int64_t rows = input.dim(1) / side;
  const int64_t columns = input.dim(2) / side;
  require(rows > 0 && columns > 0, "a patch of ", side, " pixels does not fit in ",
          describe(input));
  const Shape shape{options.integer("dim"), side, side, input.dim(3)};
  const Value weight =
      scope.parameter("weight", pytorch_uniform(hash(scope.key(), 0), shape, shape), {0, 3, 1, 2});
  const Value bias =
      scope.parameter("bias", pytorch_uniform(hash(scope.key(), 1), {shape[0]}, shape));
  const Value whole = slice(slice(input, 1, 0, rows * side), 2, 0, columns * side);
  const Value patches = transpose(
      reshape(whole, {input.dim(0), rows, side, columns, side * shape[3]}), {0, 1, 3, 2, 4});
  const Value vectors = matmul(reshape(patches, {input.dim(0) * rows * columns, -1}),
                               reshape(weight, {shape[0], -1}), false, true);
  return reshape(vectors + bias, {input.dim(0), rows * columns, shape[0]});
}

}  // namespace

void offer_patches(const Registrar& registrar) {
  offer_on_reals(registrar,
                 {"normalize_channels",
                  "(x - mean) / std. A grey image gets a channel for each number",
                  {{"mean", TENON_OPTION_REALS, nullptr, "For each channel"},
                   {"std", TENON_OPTION_REALS, nullptr, "For each channel", 1e-30, 1e30}}},
                 normalize_channels);
  offer_on_reals(registrar,
                 {"resize",
                  "Scales images on the device, with Pillow's filters",
                  {{"size", TENON_OPTION_INTS, nullptr,
                    "[height, width], or one number for a square", 1, kMaxWindow},
                   {"filter", TENON_OPTION_TEXT, "\"bilinear\"", "How pixels are blended", 0, 0,
                    "bilinear|bicubic"}}},
                 resize);
  offer_on_reals(registrar,
                 {"patch_embedding",
                  "Makes an image a sequence, with a vector for each square patch, row by row",
                  {{"dim", TENON_OPTION_INT, nullptr, "Values in each vector", 1, kMaxOutputs},
                   {"patch", TENON_OPTION_INT, nullptr, "A patch's side", 1, kMaxWindow}}},
                 patch_embedding);
}

}  // namespace tenon::layers
