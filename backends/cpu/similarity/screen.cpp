#include "similarity/screen.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "similarity/screen.cpp"
#include <hwy/foreach_target.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "loop/lanes-inl.hpp"
#include "products/multiply.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

constexpr Tag<float> kTag;
constexpr Tag<int32_t> kSumTag;
constexpr int64_t kLanes = hn::MaxLanes(kTag);
constexpr int64_t kTileOthers = 4;
constexpr int64_t kTileVectors = 2;
static_assert(kTileVectors * kLanes % kTileOthers == 0, "a panel holds whole tiles");

// Every element then fits in I16, and every sum of products in I32.
constexpr float kLength = 32000;
// Shorter vectors count as this long, so that no scale or bound underflows.
constexpr float kLeastLength = 1e-12F;
// Longer ones might overflow a product in F32.
constexpr float kMostSquare = 1e38F;

// In the units of a rounded product. Rounding moves each vector by at most sqrt(width) / 2, which
// Cauchy and Schwarz turn into the first term. The second covers the roundings in F32: one for
// each term of the true sum, and a few in the bounds.
float most_error(int64_t width) {
  constexpr float kMargin = 1.05F;  // for the rounding of the lengths and of the scaling
  const auto terms = static_cast<float>(width);
  return kMargin * (std::sqrt(terms) * kLength + (terms + 8) * 0x1p-24F * kLength * kLength);
}

void round_lanes(const float* panel, int64_t width, float* rounded) {
  const int64_t pitch = panel_columns();
  for (int64_t lane = 0; lane < pitch; lane += kLanes) {
    const auto element = [&](int64_t k) {
      return k < width ? hn::LoadU(kTag, panel + k * pitch + lane) : hn::Zero(kTag);
    };
    Vector<float> squares = hn::Set(kTag, kLeastLength * kLeastLength);
    for (int64_t k = 0; k < width; ++k) squares = hn::MulAdd(element(k), element(k), squares);
    const Vector<float> scale = hn::Div(hn::Sqrt(squares), hn::Set(kTag, kLength));
    // Bounds that are NaN rule nothing out.
    hn::StoreU(hn::IfThenElse(hn::Lt(squares, hn::Set(kTag, kMostSquare)), scale, hn::NaN(kTag)),
               kTag, rounded + lane);

    const Vector<float> factor = hn::Div(hn::Set(kTag, 1), scale);
    const auto whole = [&](int64_t k) { return hn::NearestInt(hn::Mul(element(k), factor)); };
    for (int64_t k = 0; k < width; k += 2) {
      const Vector<int32_t> pair =
          hn::Or(hn::And(whole(k), hn::Set(kSumTag, 0xFFFF)), hn::ShiftLeft<16>(whole(k + 1)));
      hn::StoreU(hn::BitCast(kTag, pair), kTag, rounded + (1 + k / 2) * pitch + lane);
    }
  }
}

// Of Highway's own type, GCC keeps two copies of each sum, and runs out of registers.
using Sums = uint32_t __attribute__((vector_size(kLanes * sizeof(uint32_t))));

HWY_INLINE Sums multiply_pairs(Vector<float> a, Vector<float> b) {
  const hn::Repartition<int16_t, Tag<float>> halves;
  return __builtin_bit_cast(
      Sums, hn::WidenMulPairwiseAdd(kSumTag, hn::BitCast(halves, a), hn::BitCast(halves, b)));
}

// Stores the sums' bits.
HWY_NOINLINE void multiply_tile(const float* others, const float* rows, int64_t pairs,
                                int64_t pitch, float* products) {
  Sums sums[kTileOthers][kTileVectors]{};
  int64_t k = 0;
  HWY_UNROLL(2)
  do {
    HWY_UNROLL(4)
    for (int64_t i = 0; i < kTileOthers; ++i) {
      HWY_UNROLL(2)
      for (int64_t j = 0; j < kTileVectors; ++j) {
        sums[i][j] +=
            multiply_pairs(hn::Set(kTag, others[k + i]), hn::LoadU(kTag, rows + k + j * kLanes));
      }
    }
    k += pitch;
  } while (k < pairs * pitch);
  HWY_UNROLL(4)
  for (int64_t i = 0; i < kTileOthers; ++i) {
    HWY_UNROLL(2)
    for (int64_t j = 0; j < kTileVectors; ++j) {
      const Sums sum = sums[i][j];
      std::memcpy(products + i * pitch + j * kLanes, &sum, sizeof(sum));
    }
  }
}

// Gives every score a ceiling, and raises the bars to the scores' floors.
void bound_scores(const Screen& given, int64_t pitch) {
  const Screen screen = given;  // which no store can change
  const Vector<float> error = hn::Set(kTag, most_error(screen.width));
  const int64_t depth = rounded_width(screen.width);
  for (int64_t first = 0; first < screen.others; first += pitch) {
    const float* others = screen.rounded_others + first * depth;
    const int64_t count = std::min(pitch, screen.others - first);
    float* ceilings = screen.ceilings + first * pitch;
    for (int64_t row = 0; row < screen.rows; row += kTileVectors * kLanes) {
      for (int64_t i = 0; i < count; i += kTileOthers) {
        multiply_tile(others + pitch + i, screen.rounded_rows + pitch + row, depth - 1, pitch,
                      ceilings + i * pitch + row);
      }
    }
    for (int64_t row = 0; row < screen.rows; row += kLanes) {
      const Vector<float> row_scales = hn::LoadU(kTag, screen.rounded_rows + row);
      Vector<float> bar = hn::LoadU(kTag, screen.bars + row);
      for (int64_t i = 0; i < count; ++i) {
        float* ceiling = ceilings + i * pitch + row;
        const Vector<float> product =
            hn::ConvertTo(kTag, hn::BitCast(kSumTag, hn::LoadU(kTag, ceiling)));
        const Vector<float> scale = hn::Mul(row_scales, hn::Set(kTag, others[i]));
        const Vector<float> offset = hn::Set(kTag, screen.offsets[first + i]);
        bar = hn::Max(hn::MulAdd(hn::Sub(product, error), scale, offset), bar);
        hn::StoreU(hn::MulAdd(hn::Add(product, error), scale, offset), kTag, ceiling);
      }
      hn::StoreU(bar, kTag, screen.bars + row);
    }
  }
}

int64_t screen_others(const Screen& screen, int32_t* contenders) {
  const int64_t pitch = panel_columns();
  bound_scores(screen, pitch);
  // The list first serves as a flag for each of the others.
  std::fill_n(contenders, screen.others, 0);
  for (int64_t row = 0; row < screen.rows; row += kLanes) {
    const auto present = hn::FirstN(kTag, std::min(kLanes, screen.rows - row));
    const Vector<float> bar = hn::LoadU(kTag, screen.bars + row);
    for (int64_t other = 0; other < screen.others; ++other) {
      const auto beaten = hn::Lt(hn::LoadU(kTag, screen.ceilings + other * pitch + row), bar);
      contenders[other] |=
          static_cast<int32_t>(hn::BitsFromMask(kTag, hn::AndNot(beaten, present)));
    }
  }
  int64_t count = 1;
  contenders[0] = 0;
  for (int32_t other = 1; other < screen.others; ++other) {
    const bool contends = contenders[other] != 0;
    contenders[count] = other;
    count += contends ? 1 : 0;
  }
  return count;
}

// AVX-512 without VNNI multiplies and adds integers no faster than floats.
bool integers_are_faster() { return HWY_TARGET == HWY_AVX2; }

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

HWY_EXPORT(round_lanes);
HWY_EXPORT(screen_others);
HWY_EXPORT(integers_are_faster);

// Beyond these sizes, the rounding, the bounds or the products that remain take what the integers
// gain.
bool screening_pays(int64_t rows_per_thread, int64_t others, int64_t width) {
  return HWY_DYNAMIC_DISPATCH(integers_are_faster)() && rows_per_thread >= 256 && others >= 256 &&
         width >= 32 && width <= 2048 && others * width >= 1 << 15;
}

void round_panel(const float* panel, int64_t width, float* rounded) {
  HWY_DYNAMIC_DISPATCH(round_lanes)(panel, width, rounded);
}

int64_t list_contenders(const Screen& screen, int32_t* contenders) {
  return HWY_DYNAMIC_DISPATCH(screen_others)(screen, contenders);
}

}  // namespace tenon::cpu
#endif
