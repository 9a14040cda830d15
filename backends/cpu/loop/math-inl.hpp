// Elementary functions over all of float. Highway's own hold for a part of that range.
#if defined(TENON_CPU_MATH) == defined(HWY_TARGET_TOGGLE)
#ifdef TENON_CPU_MATH
#undef TENON_CPU_MATH
#else
#define TENON_CPU_MATH
#endif

#include <hwy/contrib/math/math-inl.h>

#include <cmath>
#include <numbers>

#include "loop/lanes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE::math {

using Reals = Vector<float>;
constexpr Tag<float> kReals;

HWY_INLINE Reals all(double value) { return hn::Set(kReals, static_cast<float>(value)); }

// The coefficients start with the constant one.
template <class... Rest>
HWY_INLINE Reals polynomial(Reals x, double first, Rest... rest) {
  if constexpr (sizeof...(rest) > 0) return hn::MulAdd(polynomial(x, rest...), x, all(first));
  return all(first);
}

HWY_INLINE Reals exp(Reals x) {
  constexpr double kOverflows = 89;
  return keep_nan(x, hn::Exp(kReals, hn::Min(x, all(kOverflows))));
}

HWY_INLINE Reals log(Reals x) {
  const Reals finite = hn::IfThenElse(hn::IsInf(x), x, hn::Log(kReals, x));
  const Reals edge = hn::IfThenElse(hn::Eq(x, all(0)), hn::Neg(hn::Inf(kReals)), hn::NaN(kReals));
  return hn::IfThenElse(hn::Gt(x, all(0)), finite, edge);
}

HWY_INLINE Reals tanh(Reals x) { return keep_nan(x, hn::Tanh(kReals, x)); }

HWY_INLINE Reals sigmoid(Reals x) { return hn::Div(all(1), hn::Add(all(1), exp(hn::Neg(x)))); }

// Taylor's series near zero, and formula 7.1.26 of Abramowitz and Stegun elsewhere.
HWY_INLINE Reals erf(Reals x) {
  constexpr double kSlope = 2 * std::numbers::inv_sqrtpi;
  const Reals square = hn::Mul(x, x);
  const Reals series = polynomial(square, kSlope, -kSlope / 3, kSlope / 10, -kSlope / 42,
                                  kSlope / 216, -kSlope / 1320, kSlope / 9360, -kSlope / 75600);
  const Reals t = hn::Div(all(1), hn::MulAdd(hn::Abs(x), all(0.3275911), all(1)));
  const Reals tail =
      polynomial(t, 0.0, 0.254829592, -0.284496736, 1.421413741, -1.453152027, 1.061405429);
  const Reals far = hn::CopySign(hn::NegMulAdd(tail, exp(hn::Neg(square)), all(1)), x);
  return hn::IfThenElse(hn::Lt(square, all(0.5)), hn::Mul(x, series), far);
}

HWY_INLINE Reals cos(Reals x) {
  constexpr double kLargestReducible = 39000;
  const auto reducible = hn::Lt(hn::Abs(x), all(kLargestReducible));
  const Reals result = hn::Cos(kReals, x);
  if (hn::AllTrue(kReals, reducible)) return result;
  std::array<float, hn::MaxLanes(kReals)> lanes{};
  hn::StoreU(x, kReals, lanes.data());
  for (float& lane : lanes) lane = std::cos(lane);
  return hn::IfThenElse(reducible, result, hn::LoadU(kReals, lanes.data()));
}

// tenon.hash, from SplitMix64's output function.
HWY_INLINE Vector<uint64_t> mix(Vector<uint64_t> z) {
  const Tag<uint64_t> d;
  z = hn::Mul(hn::Xor(z, hn::ShiftRight<30>(z)), hn::Set(d, 0xBF58476D1CE4E5B9));
  z = hn::Mul(hn::Xor(z, hn::ShiftRight<27>(z)), hn::Set(d, 0x94D049BB133111EB));
  return hn::Xor(z, hn::ShiftRight<31>(z));
}
HWY_INLINE Vector<uint64_t> hash(Vector<uint64_t> key, Vector<uint64_t> counter) {
  const Tag<uint64_t> d;
  const Vector<uint64_t> golden = hn::Set(d, 0x9E3779B97F4A7C15);
  return mix(hn::MulAdd(hn::Add(counter, hn::Set(d, 1)), golden, mix(hn::Add(key, golden))));
}

}  // namespace tenon::cpu::HWY_NAMESPACE::math
HWY_AFTER_NAMESPACE();

#endif
