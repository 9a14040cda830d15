#include "convolution/patches.hpp"

namespace tenon::cpu {
namespace {

// Calls visit(place in the images, place in the canvas, length) for each row of pixels.
template <class Visit>
void each_row(const Patches& patches, int64_t count, const Visit& visit) {
  const Convolution& conv = patches.conv;
  const int64_t length = conv.input.columns * conv.channels;
  const int64_t pitch = patches.row_size();
  const int64_t corner = conv.padding.rows * pitch + conv.padding.columns * conv.channels;
  for (int64_t image = 0; image < count; ++image) {
    for (int64_t row = 0; row < conv.input.rows; ++row) {
      visit((image * conv.input.rows + row) * length,
            image * patches.image_size() + corner + row * pitch, length);
    }
  }
}

}  // namespace

Patches::Patches(const Convolution& conv, int64_t images)
    : conv(conv),
      images(images),
      starts(nested(
          evenly_spaced(images, image_size()),
          nested(evenly_spaced(conv.output().rows, conv.stride.rows * row_size()),
                 evenly_spaced(conv.output().columns, conv.stride.columns * conv.channels)))),
      runs(nested(
          evenly_spaced(conv.kernel.rows, conv.dilation.rows * row_size()),
          evenly_spaced(conv.groups == 1 && conv.dilation.columns == 1 ? 1 : conv.kernel.columns,
                        conv.dilation.columns * conv.channels))),
      taps(nested(runs, evenly_spaced(run_size(), 1))) {}

const float* Patches::paint(const float* x, int64_t count, float* canvas) const {
  if (!needs_canvas()) return x;
  each_row(*this, count, [&](int64_t plain, int64_t padded, int64_t length) {
    std::copy_n(x + plain, length, canvas + padded);
  });
  return canvas;
}

void Patches::crop(const float* canvas, int64_t count, float* x) const {
  each_row(*this, count, [&](int64_t plain, int64_t padded, int64_t length) {
    std::copy_n(canvas + padded, length, x + plain);
  });
}

}  // namespace tenon::cpu
