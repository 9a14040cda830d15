// Pooling over windows and over whole images.
#include "windows.hpp"

namespace tenon::layers {
namespace {

// A sequence's padding counts as `ignored`, as the pool's own does.
Layer windowed(const char* op, double ignored) {
  return [op, ignored](Scope scope, Options options, Value input) {
    const bool padded = is_padded(scope, input);
    const Value images =
        as_images(padded ? select(nn::length_mask(scope.lengths(), input), input, ignored) : input);
    const Window window(options, input);
    window.require_fit(input);
    // As in PyTorch: with more, a window could hold nothing but padding.
    require(2 * window.padding[0] <= window.kernel[0] && 2 * window.padding[1] <= window.kernel[1],
            "'padding' may be at most half of 'kernel', but they are ", window.padding, " and ",
            window.kernel);
    const Attrs attrs{
        {"kernel", window.kernel}, {"stride", window.stride}, {"padding", window.padding}};
    const Value output = like_input(emit(op, {images}, attrs), input);
    if (!padded) return output;
    const Value lengths = window.counts(scope.lengths());
    return scope.with_lengths(select(nn::length_mask(lengths, output), output, 0), lengths);
  };
}

Layer global(Value (*reduce)(Value, const Shape&)) {
  return [reduce](Scope, Options, Value input) {
    require_images(input);
    return reshape(reduce(input, {1, 2}), {input.dim(0), input.dim(3)});
  };
}

}  // namespace

void offer_pooling(const Registrar& registrar) {
  const std::vector<Option> window{
      {"kernel", TENON_OPTION_INTS, "2", "Size of the windows", 1, kMaxWindow},
      {"stride", TENON_OPTION_INTS, "", "Distance between windows; the kernel if absent", 1,
       kMaxWindow},
      {"padding", TENON_OPTION_INTS, "0", "Added on each side; at most half the kernel", 0,
       kMaxWindow}};
  offer_on_reals(registrar,
                 {"max_pool", "The largest value in each window of an image or a sequence", window},
                 windowed("tenon.max_pool2d", -1e38));
  offer_on_reals(registrar, {"avg_pool", "The mean of each window, padding included", window},
                 windowed("tenon.avg_pool2d", 0));
  offer_on_reals(registrar, {"global_max_pool", "Each channel's largest value, as a vector"},
                 global(max));
  offer_on_reals(registrar, {"global_avg_pool", "Each channel's mean, as a vector"}, global(mean));
}

}  // namespace tenon::layers
