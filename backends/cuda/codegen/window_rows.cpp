#include "codegen/window_rows.hpp"

#include <fmt/format.h>

#include "codegen/factors.hpp"

namespace tenon::cuda {

bool can_copy_window_rows(Node node) {
  constexpr int64_t kLongestKernel = 16;
  const bool is_gradient = node.op() == "tenon.conv2d_input_gradient";
  if (!is_gradient && node.op() != "tenon.conv2d") return false;
  const Patches p = WindowRows(node).patches;
  const auto fits = [&](int axis) {
    return p.kernel[axis] <= kLongestKernel && p.padding[axis] >= 0 &&
           p.padding[axis] < p.kernel[axis];
  };
  // Tensor cores cannot turn tf32 weights, as a gradient needs.
  if (is_gradient && node.input(0).dtype() != TENON_BF16) return false;
  return fits(0) && fits(1) && (!is_gradient || p.stride == Shape{1, 1}) && p.can_be_copied();
}

// The gradient is a convolution too, with the taps in reverse.
WindowRows::WindowRows(Node node)
    : is_gradient(node.op() != "tenon.conv2d"),
      step(128 / element_bytes(node.input(0).dtype())),
      patches{node.input(0).shape(),
              {node.input(1).dim(1), node.input(1).dim(2)},
              node.attrs().ints("stride"),
              node.attrs().ints("padding")},
      result(node.output().shape()) {
  if (!is_gradient) return;
  for (const int axis : {0, 1}) {
    patches.padding[axis] = patches.kernel[axis] - 1 - patches.padding[axis];
  }
}

// The padding left of one row of pixels is also the padding right of the row before.
int64_t WindowRows::line() const {
  return shares_boxes ? patches.images[2] + patches.padding[1] : result[2];
}

bool WindowRows::is_packed() const {
  return shares_boxes && !is_gradient && channels() < step && channels() % (step / 4) == 0;
}

int64_t WindowRows::boxes() const {
  return patches.kernel[0] * patches.kernel[1] / box_taps() * divide_up(channels(), step);
}

int64_t WindowRows::box_steps() const {
  return is_packed() ? divide_up(box_taps() * channels(), step) : box_taps();
}

int64_t WindowRows::box_instructions() const {
  return box_taps() * divide_up(std::min(channels(), step), step / 4);
}

std::string WindowRows::type() const {
  const auto axis = [&](int i, int64_t windows) {
    return slide_type(patches.images[1 + i], windows, patches.kernel[i], patches.stride[i],
                      patches.padding[i]);
  };
  return fmt::format("WindowRows<{}, {}, {}, {}, {}, {}, {}, {}, {}, {}, {}>", axis(0, result[1]),
                     axis(1, line()), result[2], channels(), result[3], step, box_taps(), boxes(),
                     box_steps(), is_packed(), is_gradient);
}

Boxes WindowRows::map(int64_t box_rows) const {
  Patches copied = patches;
  // A kernel of this width has `line` windows in a row.
  if (shares_boxes) copied.kernel[1] = patches.padding[1] + 1;
  return {1, rows(), channels(), channels(), box_rows, copied};
}

}  // namespace tenon::cuda
