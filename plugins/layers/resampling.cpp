// Layers that give images or sequences another size.
#include "windows.hpp"

namespace tenon::layers {
namespace {

Value unpadded_images(Scope scope, Value input) {
  const Value images = as_images(input);
  require(!is_padded(scope, input),
          "it would blend the padding after each row's tokens into them; use max_pool, avg_pool, "
          "mean_tokens or conv_transpose1d");
  return images;
}

Value upsample(Scope scope, Options options, Value input) {
  const Value images = unpadded_images(scope, input);
  require(!options.has("size") || !options.has("factor"), "give it 'size' or 'factor', not both");
  const Shape factor = options.has("factor") ? read_sides(options, "factor", input, 1)
                                             : Shape{input.rank() == 4 ? 2 : 1, 2};
  const Shape size = options.has("size")
                         ? read_sides(options, "size", input, 1)
                         : Shape{images.dim(1) * factor[0], images.dim(2) * factor[1]};
  return like_input(resize(images, size, options.string("mode"), options.flag("align_corners")),
                    input);
}

Layer adaptive(Value (*pool)(Value, const Shape&)) {
  return [pool](Scope scope, Options options, Value input) {
    const Value images = unpadded_images(scope, input);
    return like_input(pool(images, read_sides(options, "size", input, 1)), input);
  };
}

}  // namespace

void offer_resampling(const Registrar& registrar) {
  offer_on_reals(
      registrar,
      {"upsample",
       "Enlarges images or sequences, as PyTorch's `interpolate` does",
       {{"factor", TENON_OPTION_INTS, "", "By how much; 2 if this and the size are absent", 1,
         kMaxWindow},
        {"size", TENON_OPTION_INTS, "", "The output's size, in place of a factor", 1, kMaxOutputs},
        {"mode", TENON_OPTION_TEXT, "\"nearest\"", "How pixels are blended", 0, 0,
         "nearest|nearest_exact|bilinear|bicubic"},
        {"align_corners", TENON_OPTION_BOOL, "false",
         "For the last two modes: the corner pixels' centres coincide"}}},
      upsample);
  const std::vector<Option> size{
      {"size", TENON_OPTION_INTS, nullptr, "The output's size", 1, kMaxWindow}};
  offer_on_reals(registrar, {"adaptive_avg_pool", "The means of so many windows", size},
                 adaptive(adaptive_avg_pool2d));
  offer_on_reals(registrar, {"adaptive_max_pool", "The largest values of so many windows", size},
                 adaptive(adaptive_max_pool2d));
}

}  // namespace tenon::layers
