#include "convolution/transforms.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "convolution/transforms.cpp"
#include <hwy/foreach_target.h>

#include "loop/lanes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

constexpr Tag<float> kTag;
constexpr int64_t kLanes = hn::MaxLanes(kTag);

template <size_t kLength>
struct Line {
  Vector<float> at[kLength];
};

HWY_INLINE Vector<float> half(Vector<float> x) { return hn::Mul(x, hn::Set(kTag, 0.5F)); }

HWY_INLINE Line<4> times_bt(const Line<4>& line) {
  const auto& x = line.at;
  return {{hn::Sub(x[0], x[2]), hn::Add(x[1], x[2]), hn::Sub(x[2], x[1]), hn::Sub(x[3], x[1])}};
}

HWY_INLINE Line<2> times_at(const Line<4>& line) {
  const auto& m = line.at;
  return {{hn::Add(hn::Add(m[1], m[2]), m[0]), hn::Add(hn::Sub(m[1], m[2]), m[3])}};
}

HWY_INLINE Line<4> times_a(const Line<2>& line) {
  const auto& y = line.at;
  return {{y[0], hn::Add(y[0], y[1]), hn::Sub(y[0], y[1]), y[1]}};
}

HWY_INLINE Line<4> times_g(const Line<3>& line) {
  const auto& w = line.at;
  const Vector<float> ends = hn::Add(w[0], w[2]);
  return {{w[0], half(hn::Add(ends, w[1])), half(hn::Sub(ends, w[1])), w[2]}};
}

HWY_INLINE Line<3> times_gt(const Line<4>& line) {
  const auto& m = line.at;
  const Vector<float> middle = half(hn::Add(m[1], m[2]));
  return {{hn::Add(m[0], middle), half(hn::Sub(m[1], m[2])), hn::Add(m[3], middle)}};
}

// Transforms a square's rows and then its columns, for `columns` channels. `from` and `to` give the
// first channel of an element from its row-major number.
template <size_t kIn, size_t kOut, Line<kOut> (*kTimes)(const Line<kIn>&), class From, class To>
HWY_INLINE void transform(int64_t columns, const From& from, const To& to) {
  const auto vector = [&](int64_t column, int64_t count) HWY_ATTR {
    Line<kIn> transposed[kOut];
    HWY_UNROLL(4)
    for (size_t i = 0; i < kIn; ++i) {
      Line<kIn> row;
      HWY_UNROLL(4)
      for (size_t j = 0; j < kIn; ++j) row.at[j] = hn::LoadU(kTag, from(i * kIn + j) + column);
      const Line<kOut> result = kTimes(row);
      HWY_UNROLL(4)
      for (size_t j = 0; j < kOut; ++j) transposed[j].at[i] = result.at[j];
    }
    HWY_UNROLL(4)
    for (size_t j = 0; j < kOut; ++j) {
      const Line<kOut> result = kTimes(transposed[j]);
      HWY_UNROLL(4)
      for (size_t i = 0; i < kOut; ++i) {
        store_first(result.at[i], count, to(i * kOut + j) + column);
      }
    }
  };
  for (int64_t column = 0; column < columns; column += kLanes) vector(column, columns - column);
}

HWY_INLINE auto elements(Planes planes, int64_t offset = 0) {
  return
      [first = planes.first + offset, size = planes.size](int64_t i) { return first + i * size; };
}

HWY_INLINE auto elements(Taps taps) { return elements(Planes{taps.first, taps.stride}); }

// Calls work(pixel, offset) for each tile. `pixel` gives the address of one of the kSide x kSide
// pixels from its number, or `outside`, and `offset` is the tile's row in a plane.
template <int64_t kSide, class T, class Work>
HWY_INLINE void each_tile(const TiledImages& images, T* pixels, T* outside, Range tiles,
                          const Work& work) {
  const auto [height, width] = images.size;
  const int64_t channels = images.channels;
  const int64_t pitch = width * channels;
  int64_t image = tiles.begin / images.grid.area();
  int64_t row = tiles.begin / images.grid.columns % images.grid.rows;
  int64_t column = tiles.begin % images.grid.columns;
  for (int64_t tile = 0; tile < tiles.size(); ++tile) {
    const int64_t top = 2 * row - images.padding.rows;
    const int64_t left = 2 * column - images.padding.columns;
    T* corner = pixels + ((image * height + top) * width + left) * channels;
    const auto under = [=](int64_t i) { return corner + i / kSide * pitch + i % kSide * channels; };
    if (top >= 0 && top + kSide <= height && left >= 0 && left + kSide <= width) {
      work(under, tile * plane_pitch(channels));
    } else {
      std::array<T*, kSide * kSide> addresses;
      HWY_UNROLL(16)
      for (int64_t i = 0; i < kSide * kSide; ++i) {
        const bool inside =
            static_cast<uint64_t>(top + i / kSide) < static_cast<uint64_t>(height) &&
            static_cast<uint64_t>(left + i % kSide) < static_cast<uint64_t>(width);
        addresses[i] = inside ? under(i) : outside;
      }
      work([&](int64_t i) { return addresses[i]; }, tile * plane_pitch(channels));
    }
    if (++column < images.grid.columns) continue;
    column = 0;
    if (++row == images.grid.rows) row = 0, ++image;
  }
}

HWY_FLATTEN void from_inputs(const TiledImages& images, const float* x, const float* zeros,
                             Range tiles, Planes to) {
  each_tile<4>(images, x, zeros, tiles, [&](const auto& pixel, int64_t offset) HWY_ATTR {
    transform<4, 4, times_bt>(round_up(images.channels, kLanes), pixel, elements(to, offset));
  });
}

HWY_FLATTEN void from_outputs(const TiledImages& images, const float* y, const float* zeros,
                              Range tiles, Planes to) {
  each_tile<2>(images, y, zeros, tiles, [&](const auto& pixel, int64_t offset) HWY_ATTR {
    transform<2, 4, times_a>(round_up(images.channels, kLanes), pixel, elements(to, offset));
  });
}

// What falls outside the image overwrites the first tile's own row, which has been read by then.
HWY_FLATTEN void to_outputs(const TiledImages& images, Planes from, Range tiles, float* y) {
  each_tile<2>(images, y, from.first, tiles, [&](const auto& pixel, int64_t offset) HWY_ATTR {
    transform<4, 2, times_at>(images.channels, elements(from, offset), pixel);
  });
}

HWY_FLATTEN void from_filters(Taps from, int64_t columns, Planes to) {
  transform<3, 4, times_g>(round_up(columns, kLanes), elements(from), elements(to));
}

HWY_FLATTEN void to_filters(Planes from, int64_t columns, Taps to) {
  transform<4, 3, times_gt>(columns, elements(from), elements(to));
}

Transforms all_transforms() {
  return {from_inputs, to_outputs, from_outputs, from_filters, to_filters};
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

HWY_EXPORT(all_transforms);

Transforms winograd_transforms() { return HWY_DYNAMIC_DISPATCH(all_transforms)(); }

}  // namespace tenon::cpu
#endif
