#include "attention/softmax.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "attention/softmax.cpp"
#include <hwy/foreach_target.h>

#include <numbers>

#include "loop/math-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

using math::all;
using math::kReals;
using math::Reals;
constexpr int64_t kLanes = hn::MaxLanes(kReals);

// For x that is not far above zero, in half the instructions of math::exp. With x log2(e) = n + r
// for the nearest integer n, it is 2^n times a minimax polynomial for 2^r.
HWY_INLINE Reals exp_of_negative(Reals x) {
  constexpr double kLeastExponent = -126;
  // In a sum with this, the last bits are the nearest integer's biased exponent.
  constexpr double kRounds = 0x1.8p23 + 127;
  const Reals exponent = hn::Mul(x, all(std::numbers::log2e));
  const Reals biased = hn::Add(exponent, all(kRounds));
  const Reals rest = hn::Sub(exponent, hn::Sub(biased, all(kRounds)));
  const Reals whole = hn::BitCast(kReals, hn::ShiftLeft<23>(hn::BitCast(Tag<uint32_t>(), biased)));
  const Reals part = math::polynomial(rest, 1.0, 0.693147203, 0.240226479, 0.0555033247,
                                      0.00961843736, 0.00133988747, 0.000153533622);
  return hn::IfThenZeroElse(hn::Lt(exponent, all(kLeastExponent)), hn::Mul(whole, part));
}

// Which of the columns from `column` on see that key.
HWY_INLINE auto sees(const ScoreBlock& block, int64_t column, int64_t key) {
  const Tag<int32_t> d;
  const auto first = static_cast<int32_t>(key - block.last_seen - column);
  return hn::RebindMask(kReals, hn::Ge(hn::Iota(d, 0), hn::Set(d, first)));
}

HWY_INLINE Reals dropped(const ScoreBlock& block, int64_t index, Reals x) {
  return block.dropout != nullptr ? hn::Mul(x, hn::LoadU(kReals, block.dropout + index)) : x;
}

void draw_factors(const ScoreBlock& given, const DropoutStream& stream, float* factors) {
  const ScoreBlock block = given;  // which no store can change
  const Tag<uint64_t> d;
  const hn::Rebind<uint32_t, Tag<uint64_t>> words;
  const hn::Rebind<float, Tag<uint64_t>> reals;
  const auto keep = hn::Set(reals, static_cast<float>(stream.keep) * 0x1p24F);
  const auto factor = hn::Set(reals, static_cast<float>(1 / stream.keep));
  const auto key = hn::Set(d, stream.key);
  for (int64_t column = 0; column < block.queries; column += hn::MaxLanes(d)) {
    auto counters =
        hn::MulAdd(hn::Iota(d, column), hn::Set(d, stream.stride), hn::Set(d, stream.first));
    for (int64_t row = 0; row < block.keys; ++row) {
      const auto top = hn::TruncateTo(words, hn::ShiftRight<40>(math::hash(key, counters)));
      const auto draws =
          hn::ConvertTo(reals, hn::BitCast(hn::RebindToSigned<decltype(words)>(), top));
      hn::StoreU(hn::IfThenElseZero(hn::Lt(draws, keep), factor), reals,
                 factors + row * kQueryBlock + column);
      counters = hn::Add(counters, hn::Set(d, 1));
    }
  }
}

void softmax(const ScoreBlock& given, float* products, float* log_sum_exp) {
  const ScoreBlock block = given;
  const Reals scale = all(block.scale);
  for (int64_t column = 0; column < block.queries; column += kLanes) {
    const auto at = [&](int64_t key) { return products + key * kQueryBlock + column; };
    Reals largest = hn::LoadU(kReals, at(0));
    for (int64_t key = 1; key < block.keys; ++key) {
      largest =
          hn::MaskedMaxOr(largest, sees(block, column, key), largest, hn::LoadU(kReals, at(key)));
    }
    Reals total = all(0);
    for (int64_t key = 0; key < block.keys; ++key) {
      const Reals score = hn::Mul(hn::Sub(hn::LoadU(kReals, at(key)), largest), scale);
      const Reals power = hn::IfThenElseZero(sees(block, column, key), exp_of_negative(score));
      total = hn::Add(total, power);
      hn::StoreU(power, kReals, at(key));
    }
    const Reals inverse = hn::Div(all(1), total);
    for (int64_t key = 0; key < block.keys; ++key) {
      const Reals p = hn::Mul(hn::LoadU(kReals, at(key)), inverse);
      hn::StoreU(dropped(block, at(key) - products, p), kReals, at(key));
    }
    store_first(hn::MulAdd(largest, scale, math::log(total)), block.queries - column,
                log_sum_exp + column);
  }
}

void softmax_gradient(const ScoreBlock& given, const float* log_sum_exp, const float* means,
                      float* products, float* gradients) {
  const ScoreBlock block = given;
  const Reals scale = all(block.scale);
  for (int64_t column = 0; column < block.queries; column += kLanes) {
    const Reals shift = load_first(log_sum_exp + column, block.queries - column);
    const Reals mean = load_first(means + column, block.queries - column);
    for (int64_t key = 0; key < block.keys; ++key) {
      const int64_t index = key * kQueryBlock + column;
      const Reals score = hn::MulSub(hn::LoadU(kReals, products + index), scale, shift);
      const Reals p = hn::IfThenElseZero(sees(block, column, key), exp_of_negative(score));
      const Reals dp = dropped(block, index, hn::LoadU(kReals, gradients + index));
      hn::StoreU(hn::Mul(hn::Mul(p, scale), hn::Sub(dp, mean)), kReals, gradients + index);
      hn::StoreU(dropped(block, index, p), kReals, products + index);
    }
  }
}

float dot(const float* a, const float* b, int64_t count) {
  Reals sums = all(0);
  for (int64_t i = 0; i < count; i += kLanes) {
    sums = hn::MulAdd(load_first(a + i, count - i), load_first(b + i, count - i), sums);
  }
  return hn::ReduceSum(kReals, sums);
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

HWY_EXPORT(draw_factors);
HWY_EXPORT(softmax);
HWY_EXPORT(softmax_gradient);
HWY_EXPORT(dot);

void draw_dropout(const ScoreBlock& block, const DropoutStream& stream, float* factors) {
  HWY_DYNAMIC_DISPATCH(draw_factors)(block, stream, factors);
}

void softmax_columns(const ScoreBlock& block, float* products, float* log_sum_exp) {
  HWY_DYNAMIC_DISPATCH(softmax)(block, products, log_sum_exp);
}

void softmax_gradient_columns(const ScoreBlock& block, const float* log_sum_exp, const float* means,
                              float* products, float* gradients) {
  HWY_DYNAMIC_DISPATCH(softmax_gradient)(block, log_sum_exp, means, products, gradients);
}

float inner_product(const float* a, const float* b, int64_t count) {
  return HWY_DYNAMIC_DISPATCH(dot)(a, b, count);
}

}  // namespace tenon::cpu
#endif
