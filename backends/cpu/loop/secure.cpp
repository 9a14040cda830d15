// The steps that read ChaCha20's key stream. Each lane computes a block of its own.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "loop/secure.cpp"
#include <hwy/foreach_target.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "loop/math-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

using math::all;
using math::kReals;
using math::Reals;
using Words = Vector<uint32_t>;
constexpr Tag<uint32_t> kWords;
constexpr Tag<int32_t> kIntegers;
constexpr int kLanes = hn::MaxLanes(kWords);
constexpr int kBlockWords = 16;
constexpr int kKeyWords = 8;
constexpr double kRootOfHalf = std::numbers::sqrt2 / 2;
// Vector i holds word i of every block.
using Blocks = std::array<Words, kBlockWords>;

// AVX2 has no rotation, but one by whole bytes is a shuffle.
template <int kBits>
HWY_INLINE Words rotate_left(Words x) {
  if constexpr (HWY_TARGET == HWY_AVX2 && kBits % 8 == 0) {
    constexpr uint32_t kFirst = std::rotl(0x03020100U, kBits);
    constexpr uint32_t kNext = 0x04040404;
    return hn::TableLookupBytes(x, hn::Dup128VecFromValues(kWords, kFirst, kFirst + kNext,
                                                           kFirst + 2 * kNext, kFirst + 3 * kNext));
  } else {
    return hn::RotateLeft<kBits>(x);
  }
}

template <int kBits>
HWY_INLINE void stir(Words& a, Words b, Words& d) {
  a = hn::Add(a, b);
  d = rotate_left<kBits>(hn::Xor(d, a));
}

// Two quarter rounds take turns, since each is one long chain. All four would lack registers.
HWY_INLINE void quarter_rounds(Blocks& x, int first, int slant) {
  const auto word = [&](int row, int column) -> Words& {
    return x[4 * row + (first + column + row * slant) % 4];
  };
  for (int i = 0; i < 2; ++i) stir<16>(word(0, i), word(1, i), word(3, i));
  for (int i = 0; i < 2; ++i) stir<12>(word(2, i), word(3, i), word(1, i));
  for (int i = 0; i < 2; ++i) stir<8>(word(0, i), word(1, i), word(3, i));
  for (int i = 0; i < 2; ++i) stir<7>(word(2, i), word(3, i), word(1, i));
}

HWY_INLINE Blocks chacha20(const Blocks& start) {
  Blocks x = start;
  for (int round = 0; round < 20; round += 2) {
    HWY_UNROLL(4)
    for (int i = 0; i < 4; ++i) quarter_rounds(x, i % 2 * 2, i / 2);
  }
  HWY_UNROLL(16)
  for (int i = 0; i < kBlockWords; ++i) x[i] = hn::Add(x[i], start[i]);
  return x;
}

HWY_INLINE Reals to_real(Words x) { return hn::ConvertTo(kReals, hn::BitCast(kIntegers, x)); }

// A float near 1 has too few digits, so the upper half starts from its distance to 1.
HWY_INLINE Reals radius(Words low, Words high) {
  const auto sign = hn::BroadcastSignBit(hn::BitCast(kIntegers, high));
  const auto upper = hn::RebindMask(kReals, hn::MaskFromVec(sign));
  const Words flip = hn::BitCast(kWords, sign);
  const Reals fine =
      hn::MulAdd(to_real(hn::ShiftRight<24>(hn::Xor(low, flip))), all(0x1p-40), all(0x1p-41));
  const Reals distance = hn::MulAdd(to_real(hn::Xor(high, flip)), all(0x1p-32), fine);

  // The uniform number is 2^e (1 + f), with 1 + f between the roots of 1/2 and of 2.
  const Reals uniform = hn::IfThenElse(upper, hn::Sub(all(1), distance), distance);
  const auto bits = hn::BitCast(kIntegers, uniform);
  const auto e = hn::ShiftRight<23>(hn::Sub(bits, hn::BitCast(kIntegers, all(kRootOfHalf))));
  const Reals scaled = hn::BitCast(kReals, hn::Sub(bits, hn::ShiftLeft<23>(e)));
  const auto near_one = hn::RebindMask(kReals, hn::Eq(e, hn::Zero(kIntegers)));
  const Reals f = hn::IfThenElse(near_one, hn::Neg(distance), hn::Sub(scaled, all(1)));
  // log(1 + f) = 2 atanh(s)
  const Reals s = hn::Div(f, hn::Add(f, all(2)));
  const Reals series =
      math::polynomial(hn::Mul(s, s), -4.0, -4.0 / 3, -4.0 / 5, -4.0 / 7, -4.0 / 9);
  const Reals whole = hn::Mul(hn::ConvertTo(kReals, e), all(-2 * std::numbers::ln2));
  return hn::Sqrt(hn::MulAdd(s, series, whole));
}

// Box and Muller's pair takes the place of the two halves of its word.
HWY_INLINE void make_normal(Words& low, Words& high) {
  // The top two bits of `turn` count the quarter turns that are nearest to the angle.
  const Words angle = hn::Or(hn::ShiftLeft<8>(low), hn::Set(kWords, 0x80));
  const Words turn = hn::Add(angle, hn::Set(kWords, 1U << 29));
  const Reals rest = hn::Mul(to_real(hn::ShiftLeft<2>(angle)), all(std::numbers::pi * 0x1p-33));
  const Reals square = hn::Mul(rest, rest);
  const Reals sine =
      hn::Mul(rest, math::polynomial(square, 1.0, -1.0 / 6, 1.0 / 120, -1.0 / 5040, 1.0 / 362880));
  const Reals cosine = math::polynomial(square, 1.0, -0.5, 1.0 / 24, -1.0 / 720, 1.0 / 40320);
  const auto odd = hn::RebindMask(kReals, hn::TestBit(turn, hn::Set(kWords, 1U << 30)));
  const Reals length = hn::CopySignToAbs(radius(low, high), hn::BitCast(kReals, turn));
  low = hn::BitCast(kWords, hn::Mul(length, hn::IfThenElse(odd, hn::Neg(sine), cosine)));
  high = hn::BitCast(kWords, hn::Mul(length, hn::IfThenElse(odd, cosine, sine)));
}

// Four perfect shuffles put each block's words side by side.
HWY_INLINE void store_by_block(Blocks x, uint32_t* to) {
  HWY_UNROLL(4)
  for (int shuffle = 0; shuffle < 4; ++shuffle) {
    const Blocks before = x;
    HWY_UNROLL(8)
    for (size_t i = 0; i < kBlockWords / 2; ++i) {
      x[2 * i] = hn::InterleaveWholeLower(kWords, before[i], before[i + kBlockWords / 2]);
      x[2 * i + 1] = hn::InterleaveWholeUpper(kWords, before[i], before[i + kBlockWords / 2]);
    }
  }
  HWY_UNROLL(16)
  for (int64_t i = 0; i < kBlockWords; ++i) hn::StoreU(x[i], kWords, to + i * kLanes);
}

// The halves of the lanes' block counters, and of their nonces.
using Places = std::array<Words, 4>;

HWY_INLINE Places consecutive_blocks(uint64_t nonce, uint64_t counter) {
  const auto every = [](uint64_t half) { return hn::Set(kWords, static_cast<uint32_t>(half)); };
  const Words low = hn::Add(every(counter), hn::Iota(kWords, 0));
  const Words carry = hn::IfThenElseZero(hn::Lt(low, every(counter)), every(1));
  return {low, hn::Add(every(counter >> 32), carry), every(nonce), every(nonce >> 32)};
}

// Writes a block's elements for each lane. T is int64_t for bits, float for normals and int32_t for
// sums of draws from the table that follows the key.
template <class T>
HWY_NOINLINE void generate(const uint32_t* key, const Places& place, void* to);

// Word `word` of each lane's block has drawn these. Where it has the first bits of its column's
// threshold, a block of its own decides.
HWY_NOINLINE Words settle_ties(const uint32_t* source, const Places& place, int word, Words bits,
                               Words drawn) {
  for (int lane = 0; lane < kLanes; ++lane) {
    const uint32_t own = hn::ExtractLane(bits, lane);
    const uint32_t column = own % TENON_DISCRETE_COLUMNS;
    if ((own ^ source[TENON_DISCRETE_ENTRIES + column]) >= TENON_DISCRETE_COLUMNS) continue;
    const auto joined = [&](int low) {
      return uint64_t{hn::ExtractLane(place[low + 1], lane)} << 32 |
             hn::ExtractLane(place[low], lane);
    };
    const uint64_t block =
        (uint64_t{1} << TENON_DISCRETE_TIE_BLOCK_LOG2) + joined(0) * kBlockWords + word;
    std::array<uint32_t, size_t{kLanes} * kBlockWords> more;
    generate<int64_t>(source, consecutive_blocks(joined(2), block), more.data());
    const uint32_t* rest = source + TENON_DISCRETE_TIES + size_t{column} * TENON_DISCRETE_TIE_WORDS;
    if (std::lexicographical_compare(more.begin(), more.begin() + TENON_DISCRETE_TIE_WORDS, rest,
                                     rest + TENON_DISCRETE_TIE_WORDS)) {
      drawn = hn::InsertLane(drawn, lane, column);
    }
  }
  return drawn;
}

// A word's low bits pick a column. Its others choose between that column and its alias.
HWY_INLINE Words draw_columns(const uint32_t* source, const Places& place, int word, Words bits) {
  const Words low = hn::Set(kWords, TENON_DISCRETE_COLUMNS - 1);
  const Words columns = hn::And(bits, low);
  const Words entries =
      hn::GatherIndex(kWords, source + TENON_DISCRETE_ENTRIES, hn::BitCast(kIntegers, columns));
  const Words uniform = hn::AndNot(low, bits);
  const Words thresholds = hn::AndNot(low, entries);
  const Words drawn = hn::IfThenElse(hn::Lt(uniform, thresholds), columns, hn::And(entries, low));
  if (HWY_LIKELY(hn::AllFalse(kWords, hn::Eq(uniform, thresholds)))) return drawn;
  return settle_ties(source, place, word, bits, drawn);
}

HWY_INLINE Words sum_of_draws(const uint32_t* source, const Places& place, const Blocks& x,
                              int element) {
  Words total = hn::Zero(kWords);
  HWY_UNROLL(4)
  for (int draw = TENON_DISCRETE_DRAWS - 1; draw >= 0; --draw) {
    const int word = element * TENON_DISCRETE_DRAWS + draw;
    const Words value = hn::Sub(draw_columns(source, place, word, x[word]),
                                hn::Set(kWords, TENON_DISCRETE_COLUMNS / 2));
    total = hn::Add(hn::Mul(total, hn::Set(kWords, TENON_DISCRETE_RADIX)), value);
  }
  return total;
}

template <class T>
HWY_NOINLINE void generate(const uint32_t* key, const Places& place, void* to) {
  constexpr std::array<uint32_t, 4> kConstants{0x61707865, 0x3320646e, 0x79622d32, 0x6b206574};
  Blocks x;
  for (int i = 0; i < 4; ++i) x[i] = hn::Set(kWords, kConstants[i]);
  for (int i = 0; i < kKeyWords; ++i) x[4 + i] = hn::Set(kWords, key[i]);
  for (int i = 0; i < 4; ++i) x[4 + kKeyWords + i] = place[i];
  x = chacha20(x);
  if constexpr (std::is_same_v<T, float>) {
    HWY_UNROLL(8)
    for (int i = 0; i < kBlockWords; i += 2) make_normal(x[i], x[i + 1]);
  }
  if constexpr (std::is_same_v<T, int32_t>) {
    hn::StoreInterleaved4(sum_of_draws(key, place, x, 0), sum_of_draws(key, place, x, 1),
                          sum_of_draws(key, place, x, 2), sum_of_draws(key, place, x, 3), kWords,
                          static_cast<uint32_t*>(to));
  } else {
    store_by_block(x, static_cast<uint32_t*>(to));
  }
}

// Long runs are written in place. Other requests wait until every lane has a block.
template <class T>
class Stream {
 public:
  Stream(const uint32_t* key, int64_t stride) : key_(key), stride_(stride) {}

  void request(uint64_t nonce, uint64_t position, int64_t count, T* to) {
    while (count > 0) {
      const auto first = static_cast<int64_t>(position % kPerBlock);
      if (stride_ == 1 && first == 0 && count >= kLanes * kPerBlock) {
        generate<T>(key_, consecutive_blocks(nonce, position / kPerBlock), to);
        position += kLanes * kPerBlock;
        count -= kLanes * kPerBlock;
        to += kLanes * kPerBlock;
        continue;
      }
      const int64_t room = stride_ == 1 ? kPerBlock - first : (kPerBlock - 1 - first) / stride_ + 1;
      const int64_t taken = std::min(count, room);
      const uint64_t counter = position / kPerBlock;
      inputs_[0][waiting_] = static_cast<uint32_t>(counter);
      inputs_[1][waiting_] = static_cast<uint32_t>(counter >> 32);
      inputs_[2][waiting_] = static_cast<uint32_t>(nonce);
      inputs_[3][waiting_] = static_cast<uint32_t>(nonce >> 32);
      requests_[waiting_] = {to, first, taken};
      if (++waiting_ == kLanes) flush();
      position += taken * stride_;
      count -= taken;
      to += taken;
    }
  }

  HWY_NOINLINE void flush() {
    if (waiting_ == 0) return;
    Places place;
    for (int i = 0; i < 4; ++i) place[i] = hn::LoadU(kWords, inputs_[i].data());
    alignas(kVectorBytes) std::array<uint32_t, size_t{kLanes} * kBlockWords> words;
    generate<T>(key_, place, words.data());

    for (int64_t lane = 0; lane < waiting_; ++lane) {
      const auto [to, first, count] = requests_[lane];
      const auto* block =
          reinterpret_cast<const std::byte*>(words.data()) + lane * kPerBlock * sizeof(T);
      if (count == kPerBlock) {
        std::memcpy(to, block, kPerBlock * sizeof(T));
        continue;
      }
      for (int64_t i = 0; i < count; ++i) {
        std::memcpy(to + i, block + (first + i * stride_) * sizeof(T), sizeof(T));
      }
    }
    waiting_ = 0;
  }

 private:
  static constexpr int64_t kPerBlock = std::is_same_v<T, int32_t>
                                           ? kBlockWords / TENON_DISCRETE_DRAWS
                                           : kBlockWords * sizeof(uint32_t) / sizeof(T);

  struct Request {
    T* to;
    int64_t first;  // within the block
    int64_t count;
  };

  const uint32_t* key_;
  int64_t stride_;
  int waiting_ = 0;
  std::array<std::array<uint32_t, kLanes>, 4> inputs_{};  // the halves of counters and nonces
  std::array<Request, kLanes> requests_{};
};

template <class T>
void secure(const Step& step, Frame& frame) {
  const Walk& walk = step.access->walks[frame.variant];
  const auto* nonces = static_cast<const uint64_t*>(frame.values[step.operands[0]]);
  auto* to = static_cast<T*>(frame.values[step.result]);
  const int64_t first = step.access->position(frame);
  // A run with no stride repeats one element.
  const bool repeats = walk.stride == 0;
  Stream<T> stream(static_cast<const uint32_t*>(frame.buffers[step.access->buffer]),
                   repeats ? 1 : walk.stride);
  for (const Walk::Run& run : walk.runs) {
    stream.request(nonces[run.index], first + run.memory, repeats ? 1 : walk.length,
                   to + run.place);
  }
  stream.flush();
  if (!repeats) return;
  for (const Walk::Run& run : walk.runs) std::fill_n(to + run.place, walk.length, to[run.place]);
}

StepFunction choose_secure(tenon_opcode opcode) {
  if (opcode == TENON_LOOP_SECURE_DISCRETE) return secure<int32_t>;
  return opcode == TENON_LOOP_SECURE_BITS ? secure<int64_t> : secure<float>;
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

HWY_EXPORT(choose_secure);

StepFunction secure_function(tenon_opcode opcode) {
  return HWY_DYNAMIC_DISPATCH(choose_secure)(opcode);
}

}  // namespace tenon::cpu
#endif
