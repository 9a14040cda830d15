// The secure ops of docs/ops.md. Each function gives kCount elements from a multiple of kCount.

inline void quarter_round(unsigned& a, unsigned& b, unsigned& c, unsigned& d) {
  const auto rotate = [](unsigned x, int by) { return __funnelshift_l(x, x, by); };
  d = rotate(d ^ (a += b), 16);
  b = rotate(b ^ (c += d), 12);
  d = rotate(d ^ (a += b), 8);
  b = rotate(b ^ (c += d), 7);
}

template <int kCount>
Pack<u64, kCount> chacha20_words(const int* key, u64 nonce, u64 first) {
  unsigned start[16] = {0x61707865, 0x3320646E, 0x79622D32, 0x6B206574};
  const auto key_words = load<8>(key);
#pragma unroll
  for (int i = 0; i < 8; ++i) start[4 + i] = key_words.at[i];
  start[12] = first >> 3;
  start[13] = first >> 35;
  start[14] = nonce;
  start[15] = nonce >> 32;
  unsigned x[16];
#pragma unroll
  for (int i = 0; i < 16; ++i) x[i] = start[i];
#pragma unroll 1
  for (int round = 0; round < 20; round += 2) {
#pragma unroll
    for (int i = 0; i < 4; ++i) quarter_round(x[i], x[4 + i], x[8 + i], x[12 + i]);
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      quarter_round(x[i], x[4 + (i + 1) % 4], x[8 + (i + 2) % 4], x[12 + (i + 3) % 4]);
    }
  }
  // Choosing by comparison keeps the block in registers.
  Pack<u64, kCount> words{};
#pragma unroll
  for (int i = 0; i < 8; ++i) {
    const u64 word = u64{x[2 * i + 1] + start[2 * i + 1]} << 32 | (x[2 * i] + start[2 * i]);
    if (i / kCount == unsigned(first) % 8 / kCount) words.at[i % kCount] = word;
  }
  return words;
}

template <int kCount>
Pack<float, kCount> secure_normals(const int* key, u64 nonce, u64 first) {
  constexpr int kPairs = (kCount + 1) / 2;
  const auto words = chacha20_words<kPairs>(key, nonce, first / 2);
  Pack<float, kCount> normals;
#pragma unroll
  for (int pair = 0; pair < kPairs; ++pair) {
    // Near 1 a float cannot hold the fraction, but it can hold the distance to 1.
    const u64 top = words.at[pair] >> 24;
    const bool high = top >> 39 != 0;
    const float near = (float(high ? (u64{1} << 40) - 1 - top : top) + 0.5F) * 0x1p-40F;
    const float rounded = high ? 1 - near : near;
    const float logarithm = logf(rounded) + (high ? 1 - rounded - near : 0);
    const float radius = sqrtf(-2 * logarithm);
    // Half turns, from -1 to 1, where they are exact.
    const int turns = int(unsigned(words.at[pair]) << 8) >> 8;
    float sine;
    float cosine;
    sincospif((turns + 0.5F) * 0x1p-23F, &sine, &cosine);
    normals.at[2 * pair] = radius * (kCount == 1 && first % 2 != 0 ? sine : cosine);
    if constexpr (kCount > 1) normals.at[2 * pair + 1] = radius * sine;
  }
  return normals;
}

// The TENON_DISCRETE values of backend.h.
constexpr unsigned kAliasColumns = 4096;
constexpr int kAliasDraws = 4;
constexpr int kAliasRadix = 48;
constexpr int kTieWords = 6;
constexpr int kAliasEntries = 8;
constexpr int kAliasTies = kAliasEntries + kAliasColumns;
constexpr u64 kFirstTieBlock = u64{1} << 44;

template <int kCount>
unsigned half_of(const Pack<u64, kCount>& words, int half) {
  return words.at[half / 2] >> half % 2 * 32;
}

// For the one draw in a million that has the first bits of its column's threshold.
__attribute__((noinline)) inline bool wins_tie(const int* source, u64 nonce, u64 draw,
                                               unsigned column) {
  const auto more = chacha20_words<4>(source, nonce, (kFirstTieBlock + draw) * 8);
  bool is_below = false;
#pragma unroll
  for (int i = kTieWords - 1; i >= 0; --i) {
    const unsigned limit = source[kAliasTies + column * kTieWords + i];
    if (half_of(more, i) != limit) is_below = half_of(more, i) < limit;
  }
  return is_below;
}

template <int kCount>
Pack<int, kCount> secure_discretes(const int* source, u64 nonce, u64 first) {
  constexpr int kAll = kCount * kAliasDraws;
  const auto words = chacha20_words<kAll / 2>(source, nonce, first * (kAliasDraws / 2));
  // All the loads come before the first branch, so that they are under way together.
  unsigned entries[kAll];
#pragma unroll
  for (int i = 0; i < kAll; ++i) {
    entries[i] = source[kAliasEntries + half_of(words, i) % kAliasColumns];
  }
  Pack<int, kCount> sums{};
#pragma unroll
  for (int i = kAll - 1; i >= 0; --i) {
    const unsigned bits = half_of(words, i);
    const unsigned column = bits % kAliasColumns;
    bool keeps = bits < entries[i];
    if ((bits ^ entries[i]) < kAliasColumns) {
      keeps = wins_tie(source, nonce, first * kAliasDraws + i, column);
    }
    int& sum = sums.at[i / kAliasDraws];
    sum = sum * kAliasRadix + int(keeps ? column : entries[i] % kAliasColumns) -
          int(kAliasColumns / 2);
  }
  return sums;
}
