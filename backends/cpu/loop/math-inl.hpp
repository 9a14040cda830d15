// Elementary functions over all of float. Highway's own hold for a part of that range.
#if defined(TENON_CPU_MATH) == defined(HWY_TARGET_TOGGLE)
#ifdef TENON_CPU_MATH
#undef TENON_CPU_MATH
#else
#define TENON_CPU_MATH
#endif

#include <hwy/contrib/math/math-inl.h>

#include <cmath>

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

// A minimax ratio of polynomials, within 4e-7 of the result, up to where that rounds to 1.
HWY_INLINE Reals erf(Reals x) {
  constexpr double kSaturates = 3.92;
  const Reals square = hn::Mul(x, x);
  const Reals above = polynomial(square, 1.12837911, 0.190405086, 0.0527485572, 0.00376556395,
                                 0.000284882582, 2.0501102e-6);
  const Reals below =
      polynomial(square, 1.0, 0.502074838, 0.114108555, 0.0149691077, 0.00116252468, 3.80919482e-5);
  const Reals ratio = hn::Div(hn::Mul(x, above), below);
  const auto is_one = hn::Or(hn::Ge(hn::Abs(x), all(kSaturates)), hn::Gt(hn::Abs(ratio), all(1)));
  return hn::IfThenElse(is_one, hn::CopySign(all(1), x), ratio);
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
