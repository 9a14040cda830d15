// The steps that compute each element from the same element of their operands.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "loop/pointwise.cpp"
#include <hwy/foreach_target.h>

#include "loop/math-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

template <tenon_opcode kOpcode, class V>
HWY_INLINE V apply(V a) {
  if constexpr (kOpcode == TENON_LOOP_NEG) return hn::Neg(a);
  if constexpr (kOpcode == TENON_LOOP_ABS) return hn::Abs(a);
  if constexpr (kOpcode == TENON_LOOP_SQRT) return hn::Sqrt(a);
  if constexpr (kOpcode == TENON_LOOP_EXP) return math::exp(a);
  if constexpr (kOpcode == TENON_LOOP_LOG) return math::log(a);
  if constexpr (kOpcode == TENON_LOOP_TANH) return math::tanh(a);
  if constexpr (kOpcode == TENON_LOOP_SIGMOID) return math::sigmoid(a);
  if constexpr (kOpcode == TENON_LOOP_ERF) return math::erf(a);
  if constexpr (kOpcode == TENON_LOOP_COS) return math::cos(a);
}

template <tenon_opcode kOpcode, class V>
HWY_INLINE V apply(V a, V b) {
  const hn::DFromV<V> d;
  const V one = hn::Set(d, 1);
  if constexpr (kOpcode == TENON_LOOP_ADD) return hn::Add(a, b);
  if constexpr (kOpcode == TENON_LOOP_SUB) return hn::Sub(a, b);
  if constexpr (kOpcode == TENON_LOOP_MUL) return hn::Mul(a, b);
  if constexpr (kOpcode == TENON_LOOP_DIV) return hn::Div(a, b);
  if constexpr (kOpcode == TENON_LOOP_MOD) return hn::Mod(a, b);
  if constexpr (kOpcode == TENON_LOOP_MIN) return keep_nan(a, hn::IfThenElse(hn::Le(a, b), a, b));
  if constexpr (kOpcode == TENON_LOOP_MAX) return larger(a, b);
  if constexpr (kOpcode == TENON_LOOP_LESS) return hn::IfThenElseZero(hn::Lt(a, b), one);
  if constexpr (kOpcode == TENON_LOOP_EQUAL) return hn::IfThenElseZero(hn::Eq(a, b), one);
  if constexpr (kOpcode == TENON_LOOP_HASH) return math::hash(a, b);
}

template <tenon_opcode kOpcode, class V>
HWY_INLINE V apply(V a, V b, V c) {
  return kOpcode == kMulAdd ? hn::MulAdd(a, b, c) : hn::NegMulAdd(a, b, c);
}

// The last two operands are only moved, so they may be of any type of the same width.
template <tenon_opcode kOpcode, class V>
HWY_INLINE V apply(V a, V b, V c, V d) {
  return hn::IfThenElse(kOpcode == kIfLess ? hn::Lt(a, b) : hn::Eq(a, b), c, d);
}

constexpr bool is_long(tenon_opcode opcode) {
  return (opcode >= TENON_LOOP_EXP && opcode <= TENON_LOOP_COS) || opcode == TENON_LOOP_DIV ||
         opcode == TENON_LOOP_MOD || opcode == TENON_LOOP_HASH;
}

template <tenon_opcode kOpcode, class T, size_t... kOperand>
void map(const Step& step, Frame& frame) {
  const Tag<T> d;
  const auto lanes = static_cast<int64_t>(hn::Lanes(d));
  const int64_t count = step.count;
  const T* const in[] = {static_cast<const T*>(frame.values[step.operands[kOperand]])...};
  const int64_t masks[] = {step.masks[kOperand]...};
  T* const out = static_cast<T*>(frame.values[step.result]);
  if constexpr (kOpcode == kIfEqual) {
    // A whole tile is often kept or cleared at once, and what is kept may be in place already.
    const bool keeps = masks[0] == 0 && masks[1] == 0 && masks[3] != 0 && *in[0] != *in[1];
    if (keeps && in[3] == out) return;
  }
  int64_t i = 0;
  if constexpr (!is_long(kOpcode)) {
    constexpr int64_t kUnroll = kSplatBytes / kVectorBytes;
    for (; i + kUnroll * lanes <= count; i += kUnroll * lanes) {
      const T* const block[] = {in[kOperand] + (i & masks[kOperand])...};
      HWY_UNROLL(4)
      for (int64_t j = 0; j < kUnroll * lanes; j += lanes) {
        hn::StoreU(apply<kOpcode>(hn::LoadU(d, block[kOperand] + j)...), d, out + i + j);
      }
    }
  }
  for (; i < count; i += lanes) {
    const auto result = apply<kOpcode>(hn::LoadU(d, in[kOperand] + (i & masks[kOperand]))...);
    if (HWY_LIKELY(i + lanes <= count)) {
      hn::StoreU(result, d, out + i);
    } else {
      hn::StoreN(result, d, out + i, count - i);
    }
  }
}

template <class To, class From>
void cast(const Step& step, Frame& frame) {
  const auto* in = static_cast<const From*>(frame.values[step.operands[0]]);
  auto* out = static_cast<To*>(frame.values[step.result]);
  for (int64_t i = 0, count = step.count; i < count; ++i) out[i] = static_cast<To>(in[i]);
}

void uniform(const Step& step, Frame& frame) {
  const auto* bits = static_cast<const uint64_t*>(frame.values[step.operands[0]]);
  auto* out = static_cast<float*>(frame.values[step.result]);
  for (int64_t i = 0, count = step.count; i < count; ++i) {
    out[i] = static_cast<float>(static_cast<int32_t>(bits[i] >> 40)) * 0x1p-24F;
  }
}

template <class T>
StepFunction choose_for(tenon_opcode opcode) {
  switch (opcode) {
    case TENON_LOOP_NEG:
      return map<TENON_LOOP_NEG, T, 0>;
    case TENON_LOOP_ABS:
      return map<TENON_LOOP_ABS, T, 0>;
    case TENON_LOOP_ADD:
      return map<TENON_LOOP_ADD, T, 0, 1>;
    case TENON_LOOP_SUB:
      return map<TENON_LOOP_SUB, T, 0, 1>;
    case TENON_LOOP_MUL:
      return map<TENON_LOOP_MUL, T, 0, 1>;
    case TENON_LOOP_DIV:
      return map<TENON_LOOP_DIV, T, 0, 1>;
    case TENON_LOOP_MIN:
      return map<TENON_LOOP_MIN, T, 0, 1>;
    case TENON_LOOP_MAX:
      return map<TENON_LOOP_MAX, T, 0, 1>;
    case TENON_LOOP_LESS:
      return map<TENON_LOOP_LESS, T, 0, 1>;
    case TENON_LOOP_EQUAL:
      return map<TENON_LOOP_EQUAL, T, 0, 1>;
    case kIfLess:
      return map<kIfLess, T, 0, 1, 2, 3>;
    case kIfEqual:
      return map<kIfEqual, T, 0, 1, 2, 3>;
    default:
      return nullptr;
  }
}

StepFunction choose_pointwise(tenon_opcode opcode, tenon_dtype result, tenon_dtype operand) {
  switch (opcode) {
    case TENON_LOOP_SQRT:
      return map<TENON_LOOP_SQRT, float, 0>;
    case TENON_LOOP_EXP:
      return map<TENON_LOOP_EXP, float, 0>;
    case TENON_LOOP_LOG:
      return map<TENON_LOOP_LOG, float, 0>;
    case TENON_LOOP_TANH:
      return map<TENON_LOOP_TANH, float, 0>;
    case TENON_LOOP_SIGMOID:
      return map<TENON_LOOP_SIGMOID, float, 0>;
    case TENON_LOOP_ERF:
      return map<TENON_LOOP_ERF, float, 0>;
    case TENON_LOOP_COS:
      return map<TENON_LOOP_COS, float, 0>;
    case kMulAdd:
      return map<kMulAdd, float, 0, 1, 2>;
    case kNegMulAdd:
      return map<kNegMulAdd, float, 0, 1, 2>;
    case TENON_LOOP_HASH:
      return map<TENON_LOOP_HASH, uint64_t, 0, 1>;
    case TENON_LOOP_UNIFORM:
      return uniform;
    case TENON_LOOP_MOD:
      return result == TENON_I32 ? map<TENON_LOOP_MOD, int32_t, 0, 1>
                                 : map<TENON_LOOP_MOD, int64_t, 0, 1>;
    case TENON_LOOP_CAST:
      return with_register_type(result, [&]<class To>(To) {
        return with_register_type(operand,
                                  []<class From>(From) -> StepFunction { return cast<To, From>; });
      });
    default:
      return with_register_type(operand, [&]<class T>(T) { return choose_for<T>(opcode); });
  }
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

HWY_EXPORT(choose_pointwise);

StepFunction pointwise_function(tenon_opcode opcode, tenon_dtype result, tenon_dtype operand) {
  return HWY_DYNAMIC_DISPATCH(choose_pointwise)(opcode, result, operand);
}

}  // namespace tenon::cpu
#endif
