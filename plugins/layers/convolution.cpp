// Convolutions over images and along sequences, and their transposes.
#include <cmath>

#include "initial_weights.hpp"
#include "projection.hpp"
#include "windows.hpp"

namespace tenon::layers {
namespace {

Window read_filters(Options options, Value input) {
  const Window window(options, input);
  const int64_t channels = options.integer("channels");
  require(input.dim(-1) % window.groups == 0 && channels % window.groups == 0, "'groups' is ",
          window.groups, ", which must divide both its ", channels, " 'channels' and those of ",
          describe(input));
  return window;
}

// Declares "weight" as [first, kernel, last], which PyTorch's files have with `last` second.
Value declare_filters(Scope scope, Options options, const Window& window, Value input,
                      int64_t first, int64_t last) {
  const Shape shape{first, window.kernel[0], window.kernel[1], last};
  const Value initial = initial_weight(scope, options, shape, window.groups);
  if (input.rank() == 4) return scope.parameter("weight", initial, {0, 3, 1, 2});
  return reshape(scope.parameter("weight", like_input(initial, input), {0, 2, 1}), shape);
}

Value with_bias(Scope scope, Options options, Value output, Value weight) {
  const Value bias = initial_bias(scope, options, weight.shape(), output.dim(-1));
  return bias ? output + scope.parameter("bias", bias) : output;
}

// Each filter gets mean 0 and length 1, so that the outputs have the inputs' variance.
Value standardized(Value weight) {
  const int64_t size = weight.elements() / weight.dim(0);
  require(size > 1, "'weight_standardization' would make a filter of one weight zero");
  const Value filters = nn::standardize(reshape(weight, {weight.dim(0), size}), {1}, 1e-10);
  return reshape(filters / std::sqrt(static_cast<double>(size)), weight.shape());
}

Value convolve(Scope scope, Options options, Value input) {
  const Window window = read_filters(options, input);
  window.require_fit(input);
  const Value weight = declare_filters(scope, options, window, input, options.integer("channels"),
                                       input.dim(-1) / window.groups);
  Value images = as_images(without_padding(scope, input));
  for (const int axis : {0, 1}) {
    if (window.extra[axis] > 0) images = pad(images, 1 + axis, 0, window.extra[axis]);
  }
  const Value filters = options.flag("weight_standardization") ? standardized(weight) : weight;
  const Value output =
      with_bias(scope, options, like_input(conv2d(images, filters, window), input), weight);
  return is_padded(scope, input) ? scope.with_lengths(output, window.counts(scope.lengths()))
                                 : output;
}

Value convolve_transposed(Scope scope, Options options, Value input) {
  const Window window = read_filters(options, input);
  const Shape added = read_sides(options, "output_padding", input, 0);
  const Value images = as_images(without_padding(scope, input));
  const auto length = [&](int axis, auto pixels) {
    return (pixels - 1) * window.stride[axis] +
           (window.span(axis) - 2 * window.padding[axis] + added[axis]);
  };
  for (const int axis : {0, 1}) {
    require(added[axis] < window.stride[axis], "'output_padding' must be less than 'stride'");
    require(length(axis, images.dim(1 + axis)) > 0, "its 'padding' leaves nothing of ",
            describe(input));
  }
  const Value weight = declare_filters(scope, options, window, input, input.dim(-1),
                                       options.integer("channels") / window.groups);
  const Value output = with_bias(
      scope, options, like_input(conv_transpose2d(images, weight, window, added), input), weight);
  if (!is_padded(scope, input)) return output;
  const Value lengths = scope.lengths();
  return scope.with_lengths(output, select(lengths, maximum(length(1, lengths), 0), 0));
}

Layer checked(void (*require_input)(Value), Value (*build)(Scope, Options, Value)) {
  return [=](Scope scope, Options options, Value input) {
    require_input(input);
    return build(scope, options, input);
  };
}

std::vector<Option> filter_options(const std::vector<Option>& own) {
  std::vector<Option> options{
      {"channels", TENON_OPTION_INT, nullptr, "Channels in the output", 1, kMaxOutputs},
      {"kernel", TENON_OPTION_INTS, nullptr, "Size of the filters", 1, kMaxWindow}};
  options.insert(options.end(), own.begin(), own.end());
  options.insert(options.end(),
                 {{"dilation", TENON_OPTION_INTS, "",
                   "Distance between a filter's taps; 1 if absent", 1, kMaxWindow},
                  {"groups", TENON_OPTION_INT, "",
                   "Sets of channels that are kept apart; one for each channel makes it depthwise",
                   1, kMaxOutputs},
                  kBias,
                  kInit});
  return options;
}

}  // namespace

void offer_convolutions(const Registrar& registrar) {
  const std::vector<Option> forward =
      filter_options({{"stride", TENON_OPTION_INTS, "1", "Distance between windows", 1, kMaxWindow},
                      {"padding", TENON_OPTION_INTS, "0",
                       "Zeros added on each side; `same` keeps the size, divided by the stride", 0,
                       kMaxWindow, "same"},
                      {"weight_standardization", TENON_OPTION_BOOL, "",
                       "Give each filter mean 0 and length 1 before it is used"}});
  offer_on_reals(registrar, {"conv2d", "A convolution over images", forward},
                 checked(require_images, convolve));
  offer_on_reals(registrar, {"conv1d", "A convolution along sequences", forward},
                 checked(require_sequences, convolve));

  const std::vector<Option> transposed = filter_options(
      {{"stride", TENON_OPTION_INTS, "1", "By how much it enlarges", 1, kMaxWindow},
       {"padding", TENON_OPTION_INTS, "0", "Cut from each side of the output", 0, kMaxWindow},
       {"output_padding", TENON_OPTION_INTS, "0", "Added to the output's far ends", 0,
        kMaxWindow}});
  offer_on_reals(registrar,
                 {"conv_transpose2d", "A transposed convolution over images", transposed},
                 checked(require_images, convolve_transposed));
  offer_on_reals(registrar,
                 {"conv_transpose1d", "A transposed convolution along sequences", transposed},
                 checked(require_sequences, convolve_transposed));
}

}  // namespace tenon::layers
