#include "search/rows.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "search/rows.cpp"
#include <hwy/foreach_target.h>

#include <cfloat>
#include <cmath>

#include "loop/lanes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

constexpr Tag<double> kWide;
constexpr hn::Rebind<float, Tag<double>> kNarrow;
constexpr int64_t kLanes = hn::MaxLanes(kWide);
using Wide = Vector<double>;

HWY_INLINE Wide load_wide(const double* from) { return hn::LoadU(kWide, from); }
HWY_INLINE Wide load_wide(const float* from) {
  return hn::PromoteTo(kWide, hn::LoadU(kNarrow, from));
}
template <class Half>
HWY_INLINE Wide load_wide(const Half* from) {
  const hn::Rebind<Half, Tag<double>> halves;
  return hn::PromoteTo(kWide, hn::PromoteTo(kNarrow, hn::LoadU(halves, from)));
}

template <class T>
HWY_INLINE double widened(T value) {
  return hwy::ConvertScalarTo<double>(value);
}

// Calls `work` with a pointer to the row's elements.
template <class Work>
HWY_INLINE auto with_row(const Rows& rows, int64_t row, const Work& work) {
  const std::byte* start = rows.at(row);
  switch (rows.element) {
    case TENON_ELEMENT_F32:
      return work(reinterpret_cast<const float*>(start));
    case TENON_ELEMENT_F64:
      return work(reinterpret_cast<const double*>(start));
    case TENON_ELEMENT_F16:
      return work(reinterpret_cast<const hwy::float16_t*>(start));
    default:
      return work(reinterpret_cast<const hwy::bfloat16_t*>(start));
  }
}

// Of `whole(i, sum)` over whole vectors, in four chains, and `single(i)` over the rest.
template <class Whole, class Single>
HWY_INLINE double total_of(int64_t count, const Whole& whole, const Single& single) {
  int64_t i = 0;
  double total = 0;
  if (count >= kLanes) {
    Wide a = hn::Zero(kWide);
    Wide b = a;
    Wide c = a;
    Wide d = a;
    for (; i + 4 * kLanes <= count; i += 4 * kLanes) {
      a = whole(i, a);
      b = whole(i + kLanes, b);
      c = whole(i + 2 * kLanes, c);
      d = whole(i + 3 * kLanes, d);
    }
    for (; i + kLanes <= count; i += kLanes) a = whole(i, a);
    total = hn::ReduceSum(kWide, hn::Add(hn::Add(a, b), hn::Add(c, d)));
  }
  for (; i < count; ++i) total += single(i);
  return total;
}

void read_scaled(const Rows& rows, int64_t row, int64_t count, double* to) {
  const double factor = rows.factor(row);
  with_row(rows, row, [&](const auto* from) HWY_ATTR {
    int64_t i = 0;
    for (; i + kLanes <= count; i += kLanes) {
      hn::StoreU(hn::Mul(load_wide(from + i), hn::Set(kWide, factor)), kWide, to + i);
    }
    for (; i < count; ++i) to[i] = widened(from[i]) * factor;
  });
}

double sum_squares(const Rows& rows, int64_t row, int64_t count) {
  return with_row(rows, row, [&](const auto* from) HWY_ATTR {
    return total_of(
        count,
        [&](int64_t i, Wide sum)
            HWY_ATTR { return hn::MulAdd(load_wide(from + i), load_wide(from + i), sum); },
        [&](int64_t i) HWY_ATTR { return widened(from[i]) * widened(from[i]); });
  });
}

bool all_in_range(const Rows& rows, int64_t row, int64_t count) {
  // Nearly always the sum shows it.
  if (sum_squares(rows, row, count) <= double{FLT_MAX} * FLT_MAX) return true;
  return with_row(rows, row, [&](const auto* from) HWY_ATTR {
    for (int64_t i = 0; i < count; ++i) {
      if (!(std::abs(widened(from[i])) <= FLT_MAX)) return false;
    }
    return true;
  });
}

double pair_key(const double* query, const Rows& base, int64_t row) {
  return with_row(base, row, [&](const auto* from) HWY_ATTR {
    if (base.is_inner_product()) {
      return total_of(
          base.columns,
          [&](int64_t i, Wide sum)
              HWY_ATTR { return hn::NegMulAdd(load_wide(query + i), load_wide(from + i), sum); },
          [&](int64_t i) HWY_ATTR { return -query[i] * widened(from[i]); });
    }
    const double factor = base.factor(row);
    return total_of(
        base.columns,
        [&](int64_t i, Wide sum) HWY_ATTR {
          const Wide gap =
              hn::MulSub(load_wide(from + i), hn::Set(kWide, factor), load_wide(query + i));
          return hn::MulAdd(gap, gap, sum);
        },
        [&](int64_t i) HWY_ATTR {
          const double gap = widened(from[i]) * factor - query[i];
          return gap * gap;
        });
  });
}

double centre_row(const Rows& rows, int64_t row, const double* centre, double factor, float* to) {
  const double own = rows.factor(row);
  return with_row(rows, row, [&](const auto* from) HWY_ATTR {
    return total_of(
        rows.columns,
        [&](int64_t i, Wide sum) HWY_ATTR {
          const Wide value =
              hn::Mul(hn::MulSub(load_wide(from + i), hn::Set(kWide, own), load_wide(centre + i)),
                      hn::Set(kWide, factor));
          hn::StoreU(hn::DemoteTo(kNarrow, value), kNarrow, to + i);
          return hn::MulAdd(value, value, sum);
        },
        [&](int64_t i) HWY_ATTR {
          const double value = (widened(from[i]) * own - centre[i]) * factor;
          to[i] = static_cast<float>(value);
          return value * value;
        });
  });
}

void add_to_sums(const Rows& rows, int64_t row, double weight, double* sums) {
  const double factor = weight * rows.factor(row);
  const double mass =
      factor * with_row(rows, row, [&](const auto* from) HWY_ATTR {
        return total_of(
            rows.columns,
            [&](int64_t i, Wide sum) HWY_ATTR {
              const Wide value = load_wide(from + i);
              hn::StoreU(hn::MulAdd(value, hn::Set(kWide, factor), load_wide(sums + i)), kWide,
                         sums + i);
              return hn::Add(sum, hn::Abs(value));
            },
            [&](int64_t i) HWY_ATTR {
              sums[i] += widened(from[i]) * factor;
              return std::abs(widened(from[i]));
            });
      });
  double* totals = sums + rows.columns;
  totals[0] += weight;
  totals[1] += mass;
  totals[2] += std::abs(weight);
  totals[3] += std::abs(mass);
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

HWY_EXPORT(read_scaled);
HWY_EXPORT(sum_squares);
HWY_EXPORT(all_in_range);
HWY_EXPORT(pair_key);
HWY_EXPORT(centre_row);
HWY_EXPORT(add_to_sums);

void read_rows(const Rows& rows, Range range, double* values) {
  const int64_t together = rows.factors == nullptr ? range.size() : 1;
  for (int64_t row = range.begin; row < range.end; row += together) {
    HWY_DYNAMIC_DISPATCH(read_scaled)
    (rows, row, together * rows.columns, values + (row - range.begin) * rows.columns);
  }
}

double squared_length(const Rows& rows, int64_t row) {
  return HWY_DYNAMIC_DISPATCH(sum_squares)(rows, row, rows.columns);
}

bool are_in_range(const Rows& rows, Range range) {
  return HWY_DYNAMIC_DISPATCH(all_in_range)(rows, range.begin, range.size() * rows.columns);
}

double key_of(const double* query, const Rows& base, int64_t row) {
  return HWY_DYNAMIC_DISPATCH(pair_key)(query, base, row);
}

double read_centred(const Rows& rows, int64_t row, const double* centre, double factor, float* to) {
  return HWY_DYNAMIC_DISPATCH(centre_row)(rows, row, centre, factor, to);
}

void add_row(const Rows& rows, int64_t row, double weight, double* sums) {
  HWY_DYNAMIC_DISPATCH(add_to_sums)(rows, row, weight, sums);
}

}  // namespace tenon::cpu
#endif
