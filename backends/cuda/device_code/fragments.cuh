// A warp's two products between 16 rows of its own, in registers, and other rows in shared memory:
//
//   scores [16, others] = own [16, kWidth] x others transposed
//   sums   [16, kWidth] += weights [16, others] x others
//
// The scores come out in the registers from which the second product reads its weights. A lane
// holds the own rows lane / 4 and 8 below that, and of each 8 others those at lane % 4 and 4 on.
// With that order of others and the rows' padding, no two lanes read one bank.

// T is bf16, or float for TF32. With kStrict, three TF32 products are as exact as one of f32.
template <class T, int kWidth, bool kStrict>
struct Fragments {
  static constexpr int kInChunk = 16 / sizeof(T);
  static constexpr int kSlabs = (kWidth + 4 * kInChunk - 1) / (4 * kInChunk);  // of 64 bytes
  static constexpr int kPitch = 64 * kSlabs + 16;                              // in bytes

  // A lane has one chunk of each slab. A product does not care in which order it meets its depth.
  using Own = uint4[2][kSlabs];
  using Sums = float[kWidth / 8][4];

  // For element [j][i] of scores or weights.
  static int own_at(int i) { return threadIdx.x % 32 / 4 + i / 2 * 8; }
  static int other_at(int j, int i) { return 8 * j + threadIdx.x % 4 + i % 2 * 4; }
  static int interleaved(int i) { return i / 2 + i % 2 * 4; }

  // Rows lie `stride` apart, and those from `count` on are taken as zeros.
  static void load_own(Own& own, const T* rows, int stride, int count) {
#pragma unroll
    for (int i = 0; i < 2 * kSlabs; ++i) {
      const int row = own_at(i % 2 * 2);
      const int column = (i / 2 * 4 + threadIdx.x % 4) * kInChunk;
      own[i % 2][i / 2] = row < count && column < kWidth
                              ? *reinterpret_cast<const uint4*>(rows + row * stride + column)
                              : uint4{};
    }
  }

  // The whole block starts to copy kRows others.
  template <int kRows>
  static void stage(char* to, const T* rows, int stride, int count) {
    const auto start = unsigned(__cvta_generic_to_shared(to));
#pragma unroll
    for (int first = 0; first < kRows * 4 * kSlabs; first += kThreads) {
      const int row = (first + threadIdx.x) / (4 * kSlabs);
      const int chunk = (first + threadIdx.x) % (4 * kSlabs);
      if (row >= kRows) break;
      const bool inside = row < count && chunk * kInChunk < kWidth;
      start_copy(start + row * kPitch + 16 * chunk,
                 rows + (inside ? row * stride + chunk * kInChunk : 0), inside);
    }
  }

  template <int kEights>
  static void score(float (&scores)[kEights][4], const Own& own, const char* others) {
    others += interleaved(threadIdx.x % 32 / 4) * kPitch + threadIdx.x % 4 * 16;
#pragma unroll
    for (int i = 0; i < 4 * kEights; ++i) scores[i / 4][i % 4] = 0;
#pragma unroll
    for (int i = 0; i < kSlabs * kEights; ++i) {
      const int slab = i / kEights;
      const int j = i % kEights;
      const uint4 b = *reinterpret_cast<const uint4*>(others + 8 * j * kPitch + 64 * slab);
      const uint4& upper = own[0][slab];
      const uint4& lower = own[1][slab];
      multiply(scores[j], {upper.x, lower.x, upper.y, lower.y}, {b.x, b.y});
      multiply(scores[j], {upper.z, lower.z, upper.w, lower.w}, {b.z, b.w});
    }
  }

  template <int kEights>
  static void add(Sums& sums, const float (&weights)[kEights][4], const char* others) {
    const int lane = threadIdx.x % 32;
    if constexpr (sizeof(T) == 2) {
      const unsigned from = unsigned(__cvta_generic_to_shared(others)) +
                            (lane / 8 % 2 * 8 + interleaved(lane % 8)) * kPitch + lane / 16 * 16;
#pragma unroll
      for (int j = 0; j < kEights; j += 2) {
        const unsigned a[4] = {paired(weights[j]), paired(weights[j] + 2), paired(weights[j + 1]),
                               paired(weights[j + 1] + 2)};
#pragma unroll
        for (int n = 0; n < kWidth / 8; n += 2) {
          unsigned b[4];
          load_matrices<true>(b, from + 8 * j * kPitch + 16 * n);
          multiply(sums[n], a, {b[0], b[1]});
          if (n + 1 < kWidth / 8) multiply(sums[n + 1], a, {b[2], b[3]});
        }
      }
    } else {
#pragma unroll
      for (int j = 0; j < kEights; ++j) {
        const float* w = weights[j];
        const unsigned a[4] = {__float_as_uint(w[0]), __float_as_uint(w[2]), __float_as_uint(w[1]),
                               __float_as_uint(w[3])};
        const auto* b = reinterpret_cast<const unsigned*>(others + other_at(j, 0) * kPitch);
#pragma unroll
        for (int n = 0; n < kWidth / 8; ++n) {
          multiply(sums[n], a, {b[8 * n + lane / 4], b[8 * n + lane / 4 + kPitch]});
        }
      }
    }
  }

  // The product of one row of each, in all four lanes that hold it.
  static float dot(const Own& a, const Own& b, int half) {
    float sum = 0;
#pragma unroll
    for (int slab = 0; slab < kSlabs; ++slab) {
      Pack<T, kInChunk> left;
      Pack<T, kInChunk> right;
      memcpy(&left, &a[half][slab], 16);
      memcpy(&right, &b[half][slab], 16);
#pragma unroll
      for (int i = 0; i < kInChunk; ++i) sum = fmaf(widen(left.at[i]), widen(right.at[i]), sum);
    }
    return sum_of_row(sum);
  }
  static float sum_of_row(float x) {
    x += __shfl_xor_sync(~0U, x, 1);
    return x + __shfl_xor_sync(~0U, x, 2);
  }
  static float max_of_row(float x) {
    x = fmaxf(x, __shfl_xor_sync(~0U, x, 1));
    return fmaxf(x, __shfl_xor_sync(~0U, x, 2));
  }

  // The lane's part of one row of sums, which is their `half`. The whole warp must call it.
  template <int kEights>
  static void store_row(T* row, bool inside, const float (&sums)[kEights][4], int half, float by) {
    const int lane = threadIdx.x % 4;
    const auto scaled = [&](int j) {
      return Pack<float, 2>{{sums[j][2 * half] * by, sums[j][2 * half + 1] * by}};
    };
    // Neighbours trade pairs, since a store of half a sector makes the cache read the other half.
    constexpr int kTraded = sizeof(T) == 2 ? kEights / 2 * 2 : 0;
#pragma unroll
    for (int j = 0; j < kTraded; j += 2) {
      const unsigned first = paired(scaled(j).at);
      const unsigned second = paired(scaled(j + 1).at);
      const bool is_odd = lane % 2 != 0;
      const unsigned got = __shfl_xor_sync(~0U, is_odd ? first : second, 1);
      if (!inside) continue;
      *reinterpret_cast<uint2*>(row + 8 * (j + lane % 2) + lane / 2 * 4) =
          is_odd ? uint2{got, second} : uint2{first, got};
    }
#pragma unroll
    for (int j = kTraded; j < kEights; ++j) {
      if (inside) store(row + 8 * j + 2 * lane, scaled(j).at[0], scaled(j).at[1]);
    }
  }

  // The first `count` rows, times a factor for each of the lane's two.
  static void store_own(T* rows, int stride, int count, const Sums& sums, const float (&by)[2]) {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const int row = own_at(2 * half);
      store_row(rows + row * stride, row < count, sums, half, by[half]);
    }
  }

 private:
  template <int N>
  static void split(const unsigned (&x)[N], unsigned (&high)[N], unsigned (&low)[N]) {
#pragma unroll
    for (int i = 0; i < N; ++i) {
      high[i] = as_tf32(__uint_as_float(x[i]));
      low[i] = __float_as_uint(__uint_as_float(x[i]) - __uint_as_float(high[i]));
    }
  }

  static void multiply(float (&c)[4], const unsigned (&a)[4], const unsigned (&b)[2]) {
    if constexpr (sizeof(T) == 2) return add_product<T>(c, a, b);
    unsigned a_parts[2][4];
    unsigned b_parts[2][2];
    split(a, a_parts[0], a_parts[1]);
    split(b, b_parts[0], b_parts[1]);
    if constexpr (!kStrict) return add_product<T>(c, a_parts[0], b_parts[0]);
    // Tensor cores round their sums toward zero, so strict sums stay short there.
    float part[4] = {};
    add_product<T>(part, a_parts[1], b_parts[0]);
    add_product<T>(part, a_parts[0], b_parts[1]);
    add_product<T>(part, a_parts[0], b_parts[0]);
#pragma unroll
    for (int i = 0; i < 4; ++i) c[i] += part[i];
  }
};
