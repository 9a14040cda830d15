#include "search/differences.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "search/differences.cpp"
#include <hwy/foreach_target.h>

#include "loop/lanes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

constexpr int64_t kPitch = QueryBlock<double>::kMost;

template <class Real, bool kProducts, int kRows>
HWY_INLINE void tile_keys(const Real* panel, const Real* rows, int64_t columns, Real* keys) {
  constexpr Tag<Real> kTag;
  constexpr int64_t kLanes = hn::MaxLanes(kTag);
  // Sums in F32 stay short, so that their rounding stays small.
  constexpr int64_t kRun = sizeof(Real) == sizeof(float) ? 64 : INT32_MAX;
  for (int64_t first = 0; first < columns; first += kRun) {
    Vector<Real> sums[2 * kRows];
    HWY_UNROLL(8)
    for (Vector<Real>& sum : sums) sum = hn::Zero(kTag);
    for (int64_t k = first; k < std::min(first + kRun, columns); ++k) {
      HWY_UNROLL(8)
      for (int i = 0; i < 2 * kRows; ++i) {
        const Vector<Real> own = hn::LoadU(kTag, panel + (2 * k + i % 2) * kLanes);
        const Vector<Real> other = hn::Set(kTag, rows[i / 2 * columns + k]);
        const Vector<Real> gap = hn::Sub(own, other);
        sums[i] = kProducts ? hn::NegMulAdd(own, other, sums[i]) : hn::MulAdd(gap, gap, sums[i]);
      }
    }
    HWY_UNROLL(8)
    for (int i = 0; i < 2 * kRows; ++i) {
      Real* to = keys + i / 2 * kPitch + i % 2 * kLanes;
      hn::StoreU(first == 0 ? sums[i] : hn::Add(sums[i], hn::LoadU(kTag, to)), kTag, to);
    }
  }
}

template <class Real, bool kProducts>
void block_keys(const Real* panels, int64_t lanes, const Real* rows, int64_t count, int64_t columns,
                Real* keys) {
  for (int64_t lane = 0; lane < lanes; lane += 2 * hn::MaxLanes(Tag<Real>())) {
    const Real* panel = panels + lane * columns;
    int64_t i = 0;
    for (; i + 4 <= count; i += 4) {
      tile_keys<Real, kProducts, 4>(panel, rows + i * columns, columns, keys + i * kPitch + lane);
    }
    for (; i < count; ++i) {
      tile_keys<Real, kProducts, 1>(panel, rows + i * columns, columns, keys + i * kPitch + lane);
    }
  }
}

void wide_keys(const double* panels, int64_t lanes, const double* rows, int64_t count,
               const Rows& like, double* keys) {
  (like.is_inner_product()
       ? block_keys<double, true>
       : block_keys<double, false>)(panels, lanes, rows, count, like.columns, keys);
}

void narrow_keys(const float* panels, int64_t lanes, const float* rows, int64_t count,
                 const Rows& like, float* keys) {
  block_keys<float, false>(panels, lanes, rows, count, like.columns, keys);
}

void lower_lanes(const double* keys, int64_t count, int64_t lanes, int64_t first, double* least,
                 double* rows) {
  constexpr Tag<double> kTag;
  for (int64_t lane = 0; lane < lanes; lane += hn::MaxLanes(kTag)) {
    Vector<double> best = hn::LoadU(kTag, least + lane);
    Vector<double> place = hn::LoadU(kTag, rows + lane);
    Vector<double> row = hn::Set(kTag, static_cast<double>(first));
    for (int64_t i = 0; i < count; ++i) {
      const Vector<double> key = hn::LoadU(kTag, keys + i * kPitch + lane);
      place = hn::IfThenElse(hn::Lt(key, best), row, place);
      best = hn::Min(key, best);
      row = hn::Add(row, hn::Set(kTag, 1));
    }
    hn::StoreU(best, kTag, least + lane);
    hn::StoreU(place, kTag, rows + lane);
  }
}

int64_t panel_bytes() { return 2 * hn::MaxLanes(Tag<uint8_t>()); }

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

HWY_EXPORT(wide_keys);
HWY_EXPORT(narrow_keys);
HWY_EXPORT(lower_lanes);
HWY_EXPORT(panel_bytes);

template <class Real>
QueryBlock<Real>::QueryBlock(const Rows& queries)
    : queries_(queries),
      panel_(HWY_DYNAMIC_DISPATCH(panel_bytes)() / sizeof(Real)),
      staged_(std::min(panel_, queries.count) * queries.columns),
      panels_(std::min(kMost, round_up(queries.count, panel_)) * queries.columns) {}

template <class Real>
void QueryBlock<Real>::load(const RowList& list, Range range) {
  const int64_t columns = queries_.columns;
  loaded_ = range.size();
  for (int64_t first = range.begin; first < range.end; first += panel_) {
    const int64_t count = std::min(panel_, range.end - first);
    const int64_t together = list.listed == nullptr ? count : 1;
    for (int64_t i = 0; i < count; i += together) {
      read_rows(queries_, {list[first + i], list[first + i] + together}, &staged_[i * columns]);
    }
    Real* panel = &panels_[(first - range.begin) * columns];
    for (int64_t k = 0; k < columns; ++k) {
      for (int64_t i = 0; i < count; ++i) {
        panel[k * panel_ + i] = static_cast<Real>(staged_[i * columns + k]);
      }
    }
  }
}

template <>
void QueryBlock<double>::keys(const double* rows, int64_t count, double* keys) const {
  HWY_DYNAMIC_DISPATCH(wide_keys)(panels_.data(), loaded_, rows, count, queries_, keys);
}

template <>
void QueryBlock<float>::keys(const float* rows, int64_t count, float* keys) const {
  HWY_DYNAMIC_DISPATCH(narrow_keys)(panels_.data(), loaded_, rows, count, queries_, keys);
}

template class QueryBlock<double>;
template class QueryBlock<float>;

void keep_least(const double* keys, int64_t count, int64_t lanes, int64_t first, double* least,
                double* rows) {
  HWY_DYNAMIC_DISPATCH(lower_lanes)(keys, count, lanes, first, least, rows);
}

}  // namespace tenon::cpu
#endif
