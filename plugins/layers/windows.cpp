#include "windows.hpp"

namespace tenon::layers {

Shape read_sides(Options options, const char* name, Value input, int64_t neutral) {
  if (input.rank() == 4) return read_pair(options, name);
  const Shape numbers = options.ints(name);
  require(numbers.size() == 1, "'", name, "' must be one number for sequences, but it is ",
          numbers);
  return {neutral, numbers[0]};
}

Value as_images(Value input) {
  require(input.rank() == 3 || input.rank() == 4, "it needs images or sequences, but gets ",
          describe(input), "; put it before any flatten or global pooling layer");
  return input.rank() == 4 ? input : reshape(input, {input.dim(0), 1, input.dim(1), input.dim(2)});
}

Value like_input(Value images, Value input) {
  return input.rank() == 4 ? images : reshape(images, {images.dim(0), -1, images.dim(3)});
}

Window::Window(Options options, Value input) : kernel(read_sides(options, "kernel", input, 1)) {
  stride = options.has("stride") ? read_sides(options, "stride", input, 1) : kernel;
  if (options.has("dilation")) dilation = read_sides(options, "dilation", input, 1);
  if (options.has("groups")) groups = options.integer("groups");
  const bool is_same = host->attrs_text(options.get(), "padding") != nullptr;
  if (!is_same) padding = read_sides(options, "padding", input, 0);
  for (int axis = 0; is_same && axis < 2; ++axis) {
    padding[axis] = (span(axis) - 1) / 2;
    extra[axis] = (span(axis) - 1) % 2;
  }
}

void Window::require_fit(Value input) const {
  const Value images = as_images(input);
  const auto fits = [&](int axis) {
    return span(axis) <= images.dim(1 + axis) + 2 * padding[axis] + extra[axis];
  };
  const bool has_rows = input.rank() == 4;
  require(fits(0) && fits(1), "its ",
          has_rows ? text(kernel[0], " x ", kernel[1], " kernel") : text("kernel of ", kernel[1]),
          dilation == Shape{1, 1} ? "" : ", dilated,", " does not fit in ", describe(input),
          " and a padding of ", has_rows ? text(padding) : text(padding[1]),
          "; use a smaller kernel, more padding, or less pooling before it");
}

Value Window::counts(Value lengths) const {
  const Value room = lengths + (2 * padding[1] + extra[1] - span(1) + stride[1]);
  return select(lengths, maximum(room, 0) / stride[1], 0);
}

}  // namespace tenon::layers
