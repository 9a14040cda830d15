#include "search/rounded.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "search/rounded.cpp"
#include <hwy/foreach_target.h>

#include <cstring>

#include "loop/lanes-inl.hpp"
#include "memory.hpp"
#include "products/multiply.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

constexpr Tag<float> kTag;
constexpr Tag<int32_t> kSumTag;
constexpr int64_t kLanes = hn::MaxLanes(kTag);
constexpr int64_t kPanel = 2 * kLanes;

// Of a direction. Every element then fits in I16, and every sum of products in I32.
constexpr float kLength = 32000;

// `values` are padded with zeros to a panel's width. Gives how far they moved.
float round_row(const float* values, int64_t count, float length, int16_t* to) {
  const hn::Repartition<int16_t, Tag<float>> halves;
  const Vector<float> factor = hn::Set(kTag, kLength / length);
  Vector<float> squares[2] = {hn::Zero(kTag), hn::Zero(kTag)};
  const auto rounded = [&](int64_t i, Vector<float>& total) HWY_ATTR {
    const Vector<float> value = hn::Mul(hn::LoadU(kTag, values + i), factor);
    const Vector<int32_t> whole = hn::NearestInt(value);
    const Vector<float> lost = hn::Sub(value, hn::ConvertTo(kTag, whole));
    total = hn::MulAdd(lost, lost, total);
    return whole;
  };
  for (int64_t i = 0; i < count; i += kPanel) {
    hn::StoreU(
        hn::OrderedDemote2To(halves, rounded(i, squares[0]), rounded(i + kLanes, squares[1])),
        halves, to + i);
  }
  const float summing = 1 + 0x1p-24F * static_cast<float>(count);
  return std::sqrt(hn::ReduceSum(kTag, hn::Add(squares[0], squares[1])) * summing) / kLength;
}

// Of Highway's own type, GCC keeps two copies of each sum, and runs out of registers.
using Sums = uint32_t __attribute__((vector_size(kLanes * sizeof(uint32_t))));

HWY_INLINE Sums multiply_pairs(Vector<int32_t> a, Vector<int32_t> b) {
  const hn::Repartition<int16_t, Tag<float>> halves;
  return __builtin_bit_cast(
      Sums, hn::WidenMulPairwiseAdd(kSumTag, hn::BitCast(halves, a), hn::BitCast(halves, b)));
}

// Stores the sums' bits.
template <int kRows>
HWY_NOINLINE void multiply_tile(const int32_t* rows, const QueryPanel& queries, int64_t pairs,
                                float* products) {
  Sums sums[2 * kRows]{};
  const int32_t* lanes = queries.directions;
  const int32_t* upcoming = queries.upcoming;
  int64_t k = 0;
  HWY_UNROLL(2)
  do {
    prefetch(upcoming + k);
    HWY_UNROLL(8)
    for (int i = 0; i < 2 * kRows; ++i) {
      sums[i] += multiply_pairs(hn::Set(kSumTag, rows[k + i / 2]),
                                hn::LoadU(kSumTag, lanes + k + i % 2 * kLanes));
    }
    k += kPanel;
  } while (k < pairs * kPanel);
  HWY_UNROLL(8)
  for (int i = 0; i < 2 * kRows; ++i) {
    const Sums sum = sums[i];
    std::memcpy(products + i * kLanes, &sum, sizeof(sum));
  }
}

// The positions start at a multiple of four, so no tile leaves its panel.
void bound_scores(const QueryPanel& queries, const Rounded& base, Range positions, float* lowers) {
  for (int64_t at = positions.begin; at < positions.end; at += 4) {
    (positions.end - at > 2 ? multiply_tile<4>
                            : multiply_tile<2>)(base.panel(at / kPanel * kPanel) + at % kPanel,
                                                queries, base.pairs(),
                                                lowers + (at - positions.begin) * kPanel);
  }
  const bounds::Terms* terms = base.terms() + positions.begin;
  for (int64_t lane = 0; lane < kPanel; lane += kLanes) {
    const Vector<float> scale = hn::LoadU(kTag, queries.scales + lane);
    const Vector<float> error = hn::LoadU(kTag, queries.errors + lane);
    for (int64_t i = 0; i < positions.size(); ++i) {
      float* place = lowers + i * kPanel + lane;
      const Vector<float> product =
          hn::ConvertTo(kTag, hn::BitCast(kSumTag, hn::LoadU(kTag, place)));
      hn::StoreU(hn::NegMulAdd(hn::Set(kTag, terms[i].length), hn::MulAdd(product, scale, error),
                               hn::Set(kTag, terms[i].offset)),
                 kTag, place);
    }
  }
}

void lower_two(const float* lowers, int64_t count, int32_t first_place, LeastTwo& least) {
  for (int64_t lane = 0; lane < kPanel; lane += kLanes) {
    const bool starts = first_place == 0;
    Vector<float> first = starts ? hn::Inf(kTag) : hn::LoadU(kTag, least.first + lane);
    Vector<float> second = starts ? first : hn::LoadU(kTag, least.second + lane);
    Vector<int32_t> place = starts ? hn::Zero(kSumTag) : hn::LoadU(kSumTag, least.place + lane);
    Vector<int32_t> row = hn::Set(kSumTag, first_place);
    for (int64_t i = 0; i < count; ++i) {
      const Vector<float> lower = hn::LoadU(kTag, lowers + i * kPanel + lane);
      place = hn::IfThenElse(hn::RebindMask(kSumTag, hn::Lt(lower, first)), row, place);
      second = hn::Min(second, hn::Max(first, lower));
      first = hn::Min(first, lower);
      row = hn::Add(row, hn::Set(kSumTag, 1));
    }
    hn::StoreU(first, kTag, least.first + lane);
    hn::StoreU(second, kTag, least.second + lane);
    hn::StoreU(place, kSumTag, least.place + lane);
  }
}

void mark_lanes(const float* lowers, int64_t count, const float* bars, uint32_t* hits) {
  const Vector<float> low = hn::LoadU(kTag, bars);
  const Vector<float> high = hn::LoadU(kTag, bars + kLanes);
  for (int64_t i = 0; i < count; ++i, lowers += kPanel) {
    hits[i] = static_cast<uint32_t>(
        hn::BitsFromMask(kTag, hn::Le(hn::LoadU(kTag, lowers), low)) |
        hn::BitsFromMask(kTag, hn::Le(hn::LoadU(kTag, lowers + kLanes), high)) << kLanes);
  }
}

int64_t panel_lanes() { return kPanel; }
float product_scale() { return 1 / (kLength * kLength); }

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

HWY_EXPORT(round_row);
HWY_EXPORT(bound_scores);
HWY_EXPORT(lower_two);
HWY_EXPORT(mark_lanes);
HWY_EXPORT(panel_lanes);
HWY_EXPORT(product_scale);

int64_t panel_rows() { return HWY_DYNAMIC_DISPATCH(panel_lanes)(); }

Rounded::Rounded(std::shared_ptr<const Centring> centring, int64_t room)
    : centring_(std::move(centring)),
      pairs_(divide_up(std::ssize(centring_->centre), 2)),
      directions_(static_cast<int32_t*>(
                      allocate_memory(round_up(room, panel_rows()) * pairs_ * sizeof(int32_t))),
                  std::free),
      terms_(room),
      residuals_(room) {}

void Rounded::fill(const Rows& rows, const RowList& list, Range range, int64_t first) {
  const int64_t width = panel_rows();
  const int64_t padded = round_up(rows.columns, width);
  std::vector<float> centred(padded);
  // `transpose` reads a vector past the end.
  std::vector<int16_t> whole((width + 1) * padded + 2 * width);
  for (int64_t start = range.begin; start < range.end; start += width, first += width) {
    const int64_t count = std::min(width, range.end - start);
    for (int64_t i = 0; i < count; ++i) {
      const double length = std::sqrt(read_centred(rows, list[start + i], centring_->centre.data(),
                                                   1 / centring_->unit, centred.data()));
      terms_[first + i] = bounds::terms_of(length, rows.is_inner_product());
      const bool has_direction = bounds::has_direction(length);
      if (!has_direction) std::ranges::fill(centred, 0);
      residuals_[first + i] = HWY_DYNAMIC_DISPATCH(round_row)(
          centred.data(), padded, has_direction ? static_cast<float>(length) : 1,
          &whole[i * padded]);
    }
    std::fill(whole.begin() + count * padded, whole.end(), 0);
    transpose(width, pairs_, reinterpret_cast<const float*>(whole.data()), padded / 2,
              reinterpret_cast<float*>(directions_.get() + first * pairs_), width);
  }
}

QueryPanel query_panel(const Rounded& queries, Range positions, float base_residual) {
  const int32_t* directions = queries.panel(positions.begin);
  const bool is_last = positions.end >= std::ssize(queries.residuals());
  QueryPanel panel{directions, is_last ? directions : queries.panel(positions.end), {}, {}};
  const float scale = HWY_DYNAMIC_DISPATCH(product_scale)();
  for (int64_t i = 0; i < positions.size(); ++i) {
    const float length = queries.terms()[positions.begin + i].length;
    panel.scales[i] = length * scale;
    panel.errors[i] =
        bounds::error_of(length, queries.residuals()[positions.begin + i], base_residual);
  }
  return panel;
}

void lower_bounds(const QueryPanel& queries, const Rounded& base, Range positions, float* lowers) {
  HWY_DYNAMIC_DISPATCH(bound_scores)(queries, base, positions, lowers);
}

void keep_least_two(const float* lowers, int64_t count, int32_t first_place, LeastTwo& least) {
  HWY_DYNAMIC_DISPATCH(lower_two)(lowers, count, first_place, least);
}

void mark_hits(const float* lowers, int64_t count, const float* bars, uint32_t* hits) {
  HWY_DYNAMIC_DISPATCH(mark_lanes)(lowers, count, bars, hits);
}

}  // namespace tenon::cpu
#endif
