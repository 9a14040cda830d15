// One block's tile of a matrix product. Operands go from global memory straight to registers: the
// products that come here are bound by latency or by memory, and staging would add to the first.
//
// A product does not care in which order it meets its rows or its depth. So each thread takes the
// elements that it can load in the widest instruction, and the tile is put in order at the end.

inline unsigned to_tf32(float x) {
  unsigned bits;
  asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "f"(x));
  return bits;
}

// An operand whose kRows rows meet the other's along kDepth. `read` gives kWidth elements, from
// a row and a depth. With kIsRounded, they are TF32 already.
template <int kRows, int kDepth, bool kDepthIsContiguous, int kWidth, class Index, class Read,
          bool kIsRounded = false>
struct Operand {
  Read read;

  static constexpr bool kOwnRowsAdjoin = !kDepthIsContiguous;

  static unsigned tf32(float x) { return kIsRounded ? __float_as_uint(x) : to_tf32(x); }

  // The row that is number i of the kOwn which each of kLanes lanes holds.
  template <int kOwn, int kLanes>
  static int row(int lane, int i) {
    return kDepthIsContiguous ? i * kLanes + lane : lane * kOwn + i;
  }

  // Rows past the end repeat the last ones, and their results are dropped.
  template <int kLanes, bool kRagged, int kOwn>
  void fetch(float (&to)[kOwn][4], int first_row, int lane, int first_k) const {
#pragma unroll
    for (int i = 0; i < kOwn; i += kDepthIsContiguous ? 1 : kWidth) {
      const Index at = smaller(first_row + row<kOwn, kLanes>(lane, i),
                               kRows - (kDepthIsContiguous ? 1 : kWidth));
#pragma unroll
      for (int j = 0; j < 4; j += kDepthIsContiguous ? kWidth : 1) {
        const bool inside = !kRagged || first_k + j < kDepth;
        const Index k = inside ? first_k + j : 0;
        const auto pack = read(at, k);
#pragma unroll
        for (int w = 0; w < kWidth; ++w) {
          (kDepthIsContiguous ? to[i][j + w] : to[i + w][j]) = inside ? widen(pack.at[w]) : 0.0F;
        }
      }
    }
  }
};

// 16 x 8 sums over a depth of 8: this thread's elements j and j + 1.
template <class B>
void multiply_tf32(float* upper, float* lower, const float* a_upper, const float* a_lower,
                   const float* b, int j) {
  asm("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, "
      "{%0,%1,%2,%3};"
      : "+f"(upper[0]), "+f"(upper[1]), "+f"(lower[0]), "+f"(lower[1])
      : "r"(to_tf32(a_upper[j])), "r"(to_tf32(a_lower[j])), "r"(to_tf32(a_upper[j + 1])),
        "r"(to_tf32(a_lower[j + 1])), "r"(B::tf32(b[j])), "r"(B::tf32(b[j + 1])));
}

// A warp takes 8 kOwnM x 8 kOwnN sums, and a depth of 16 in each step. The block's eight warps are
// laid out as kWarpsM x kWarpsN x kLayers, and each layer takes a share of the depth.
template <int kOwnM, int kOwnN, int kWarpsM, int kWarpsN, int kSteps, int kUnroll, bool kRagged,
          bool kStrict>
struct Tile {
  static constexpr int kLayers = 8 / (kWarpsM * kWarpsN);
  static constexpr int kRows = 8 * kOwnM * kWarpsM;
  static constexpr int kColumns = 8 * kOwnN * kWarpsN;
  static constexpr int kPitch = kColumns + 4;
  static constexpr int kLaneColumns = kOwnN;  // the fewest that a thread loads
  using Sums = float[kOwnM][2 * kOwnN];

  // As the product would take it.
  static float rounded(float x) { return kStrict ? x : __uint_as_float(to_tf32(x)); }

  static float* place(int layer, int row, int column) {
    return reinterpret_cast<float*>(shared_memory) + (layer * kRows + row) * kPitch + column;
  }

  template <class A, class B>
  static void add_on_tensor_cores(Sums& sums, const A& a, const B& b, int m, int n, int k) {
    const int group = threadIdx.x % 32 / 4;
    k += threadIdx.x % 4 * 4;
#pragma unroll 1
    for (int step = 0; step < kSteps; step += kUnroll) {
      float from_a[kUnroll][kOwnM][4];
      float from_b[kUnroll][kOwnN][4];
#pragma unroll
      for (int u = 0; u < kUnroll; ++u, k += 16 * kLayers) {
        a.template fetch<8, kRagged>(from_a[u], m, group, k);
        b.template fetch<8, kRagged>(from_b[u], n, group, k);
      }
#pragma unroll
      for (int half = 0; half < 2 * kUnroll; ++half) {
#pragma unroll
        for (int pair = 0; pair < kOwnM / 2 * kOwnN; ++pair) {
          const int i = pair / kOwnN * 2;
          const int j = pair % kOwnN;
          multiply_tf32<B>(&sums[i][2 * j], &sums[i + 1][2 * j], from_a[half / 2][i],
                           from_a[half / 2][i + 1], from_b[half / 2][j], half % 2 * 2);
        }
      }
    }
  }

  template <class A, class B>
  static void add_strictly(Sums& sums, const A& a, const B& b, int m, int n, int k) {
#pragma unroll 2
    for (int quarter = 0; quarter < 4 * kSteps; ++quarter) {
      const int first_k = k + quarter / 4 * 16 * kLayers + quarter % 4 * 4;
      float from_a[kOwnM][4];
      float from_b[2 * kOwnN][4];
      a.template fetch<8, kRagged>(from_a, m, threadIdx.x % 32 / 4, first_k);
      b.template fetch<4, kRagged>(from_b, n, threadIdx.x % 4, first_k);
#pragma unroll
      for (int term = 0; term < 4 * kOwnM * 2 * kOwnN; ++term) {
        const int j = term % (2 * kOwnN);
        const int i = term / (2 * kOwnN) % kOwnM;
        const int depth = term / (2 * kOwnN * kOwnM);
        sums[i][j] = fmaf(from_a[i][depth], from_b[j][depth], sums[i][j]);
      }
    }
  }

  // Leaves each layer's sums in shared memory.
  template <class A, class B>
  static void multiply(const A& a, const B& b, int first_m, int first_n, int share) {
    const int warp = threadIdx.x / 32;
    const int layer = warp / (kWarpsM * kWarpsN);
    const int m = warp / kWarpsN % kWarpsM * 8 * kOwnM;
    const int n = warp % kWarpsN * 8 * kOwnN;
    const int k = (share * kSteps * kLayers + layer) * 16;
    Sums sums = {};
    if constexpr (kStrict) {
      add_strictly(sums, a, b, first_m + m, first_n + n, k);
    } else {
      add_on_tensor_cores(sums, a, b, first_m + m, first_n + n, k);
    }
    const int lane = threadIdx.x % 4;
#pragma unroll
    for (int i = 0; i < kOwnM; ++i) {
      const int row = m + A::template row<kOwnM, 8>(threadIdx.x % 32 / 4, i);
      if constexpr (B::kOwnRowsAdjoin && kOwnN > 1) {
        // Stored one by one, these would meet in a few banks.
        const auto sum = [&](int j) { return sums[i][kStrict ? j : j % kOwnN * 2 + j / kOwnN]; };
#pragma unroll
        for (int j = 0; j < 2 * kOwnN; j += 4) {
          store(place(layer, row, n + 2 * kOwnN * lane + j), sum(j), sum(j + 1), sum(j + 2),
                sum(j + 3));
        }
      } else {
#pragma unroll
        for (int j = 0; j < 2 * kOwnN; ++j) {
          const int column = kStrict ? B::template row<2 * kOwnN, 4>(lane, j)
                                     : B::template row<kOwnN, 8>(2 * lane + j % 2, j / 2);
          *place(layer, row, n + column) = sums[i][j];
        }
      }
    }
    __syncthreads();
  }

  template <int kWidth, int kFilled = kLayers>
  static Pack<float, kWidth> total(int row, int column) {
    auto sum = load<kWidth>(place(0, row, column));
#pragma unroll
    for (int layer = 1; layer < kFilled; ++layer) {
      const auto more = load<kWidth>(place(layer, row, column));
#pragma unroll
      for (int w = 0; w < kWidth; ++w) sum.at[w] += more.at[w];
    }
    return sum;
  }

  // For blocks that share a tile's depth: true in the last one, whose first layer holds the sums.
  template <int kShares>
  static bool collect(float* partial, unsigned* counter, int share) {
    constexpr int kSize = kRows * kColumns;
    for (int i = threadIdx.x; i < kSize; i += kThreads) {
      partial[share * kSize + i] = total<1>(i / kColumns, i % kColumns).at[0];
    }
    if (!is_last_to_arrive(counter, kShares)) return false;
    for (int i = threadIdx.x; i < kSize; i += kThreads) {
      float sum = 0;
#pragma unroll 16
      for (int other = 0; other < kShares; ++other) sum += __ldcg(partial + other * kSize + i);
      *place(0, i / kColumns, i % kColumns) = sum;
    }
    __syncthreads();
    return true;
  }
};
