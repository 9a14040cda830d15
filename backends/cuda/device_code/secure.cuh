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

template <int kCount, int kPairs>
Pack<float, kCount> to_normals(const Pack<u64, kPairs>& words, u64 first) {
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

template <int kCount>
Pack<float, kCount> secure_normals(const int* key, u64 nonce, u64 first) {
  return to_normals<kCount>(chacha20_words<(kCount + 1) / 2>(key, nonce, first / 2), first);
}

// Four neighbouring lanes each have a column of a square, and get a row.
inline void transpose_among_four(unsigned (&x)[4]) {
#pragma unroll
  for (int bit = 1; bit <= 2; bit *= 2) {
    const bool upper = (threadIdx.x & bit) != 0;
#pragma unroll
    for (int row = 0; row < 4; ++row) {
      if ((row & bit) != 0) continue;
      const unsigned other = __shfl_xor_sync(~0U, upper ? x[row] : x[row + bit], bit);
      x[row] = upper ? other : x[row];
      x[row + bit] = upper ? x[row + bit] : other;
    }
  }
}

// For a whole block whose threads take four elements each, from `first`, a multiple of 16. Four
// lanes share ChaCha20's state, a column each, so that no warp waits for another.
inline Pack<float, 4> secure_normals_of_block(const int* key, u64 nonce, u64 first) {
  const unsigned column = threadIdx.x % 4;
  const auto own = [&](u64 left, u64 right) {
    return unsigned((column < 2 ? left : right) >> column % 2 * 32);
  };
  const unsigned start[4] = {own(0x3320646E61707865, 0x6B20657479622D32), unsigned(key[column]),
                             unsigned(key[4 + column]), own(first / 16 + threadIdx.x / 4, nonce)};
  unsigned x[4] = {start[0], start[1], start[2], start[3]};
#pragma unroll
  for (int round = 0; round < 20; ++round) {
    quarter_round(x[0], x[1], x[2], x[3]);
    // The rows turn so that the diagonals become columns, and after the next round turn back.
    const int turn = round % 2 == 0 ? 1 : 3;
#pragma unroll
    for (int row = 1; row < 4; ++row) x[row] = __shfl_sync(~0U, x[row], column + row * turn, 4);
  }
#pragma unroll
  for (int row = 0; row < 4; ++row) x[row] += start[row];
  transpose_among_four(x);
  return to_normals<4>(Pack<u64, 2>{{u64{x[1]} << 32 | x[0], u64{x[3]} << 32 | x[2]}}, 0);
}
