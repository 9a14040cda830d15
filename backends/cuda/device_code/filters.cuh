// tenon.batched_conv2d_weight_gradient on tensor cores. A set's gradient is the product
//
//   [kFilters, kTerms] = dy [kDepth, kFilters] transposed x patches [kDepth, kTerms]
//
// whose depth is the windows of the set's images. A block makes one tile of it, over one share of
// the depth. Each stage in shared memory has a row for each window: its dy, and then its patch.

// The warps lie kWarpsDown by the rest, and each has kOwnM x kOwnN pieces of 16 x 8.
template <class T, class Patches, int kFilters, int kTerms, int kDepth, int kShares, int kWarpsDown,
          int kOwnM, int kOwnN, int kPitch, int kStages, class Index>
class FilterGradients {
 public:
  explicit FilterGradients(unsigned block)
      : result_(block / (kTilesDown * kTilesAcross)),
        first_filter_(block / kTilesAcross % kTilesDown * kTileM),
        first_term_(block % kTilesAcross * kTileN) {}

  // `results` has one gradient for each share of each set.
  template <class Result>
  void run(const T* images, const T* dy, Result* results) const {
    Sums sums = {};
#pragma unroll
    for (int turn = 0; turn < kStages - 1; ++turn) stage(turn, images, dy);
#pragma unroll 1
    for (int turn = 0; turn < kTurns; ++turn) {
      wait_for_copies<kStages - 2>();
      __syncthreads();
      multiply(sums, buffer(turn));
      stage(turn + kStages - 1, images, dy);
      multiply(sums, buffer(turn) + kRows / 2 * kPitch);
    }
    write(sums, results + (i64{result_} * kFilters + first_filter_) * kTerms + first_term_);
  }

 private:
  using Sums = float[kOwnM][kOwnN][4];

  static constexpr int kTileM = kWarpsDown * kOwnM * 16;
  static constexpr int kTileN = kThreads / 32 / kWarpsDown * kOwnN * 8;
  static constexpr int kTilesDown = (kFilters + kTileM - 1) / kTileM;
  static constexpr int kTilesAcross = (kTerms + kTileN - 1) / kTileN;
  static constexpr int kRows = 64 / sizeof(T);  // of a stage, and two instructions deep
  static constexpr int kTurns = (kDepth + kRows * kShares - 1) / (kRows * kShares);
  static constexpr int kInChunk = 16 / sizeof(T);
  static constexpr int kInRound = kThreads / kRows * kInChunk;  // what a row's threads copy at once

  static char* buffer(int turn) {
    return reinterpret_cast<char*>(shared_memory) + unsigned(turn) % kStages * (kRows * kPitch);
  }
  static int own_filter() { return threadIdx.x / 32 % kWarpsDown * (kOwnM * 16); }
  static int own_term() { return threadIdx.x / 32 / kWarpsDown * (kOwnN * 8); }

  // Through the first cache, since neighbouring patches share most pixels.
  static void copy(unsigned to, const T* from, bool inside) {
    asm volatile("cp.async.ca.shared.global [%0], [%1], 16, %2;" ::"r"(to), "l"(from),
                 "r"(inside ? 16 : 0));
  }

  void stage(int turn, const T* images, const T* dy) const {
    if (turn < kTurns) {
      const int row = threadIdx.x / (kThreads / kRows);
      const int start = threadIdx.x % (kThreads / kRows) * kInChunk;
      const int depth = (result_ % kShares * kTurns + turn) * kRows + row;
      const bool is_real = kTurns * kRows * kShares == kDepth || depth < kDepth;
      const Index window = Index(result_ / kShares) * kDepth + (is_real ? depth : 0);
      const auto to = unsigned(__cvta_generic_to_shared(buffer(turn) + row * kPitch));
#pragma unroll
      for (int first = 0; first < kTileM; first += kInRound) {
        const int column = first + start;
        if (kTileM % kInRound != 0 && column >= kTileM) break;
        const int filter = first_filter_ + column;
        const bool inside = is_real && (kFilters % kTileM == 0 || filter < kFilters);
        copy(to + column * sizeof(T), dy + (inside ? window * kFilters + filter : 0), inside);
      }
#pragma unroll
      for (int first = 0; first < kTileN; first += kInRound) {
        const int column = first + start;
        if (kTileN % kInRound != 0 && column >= kTileN) break;
        const int term = first_term_ + column;
        const auto [place, is_pixel] = Patches::locate(window, term);
        const bool inside = is_real && is_pixel && (kTerms % kTileN == 0 || term < kTerms);
        copy(to + (kTileM + column) * sizeof(T), images + (inside ? place : 0), inside);
      }
    }
    group_copies();
  }

  // Half a stage.
  static void multiply(Sums& sums, const char* rows) {
    const int lane = threadIdx.x % 32;
    unsigned a[kOwnM][4];
    unsigned b[kOwnN][2];
    if constexpr (sizeof(T) == 2) {
      const auto start = unsigned(__cvta_generic_to_shared(rows));
      const unsigned left =
          start + (lane % 8 + lane / 16 * 8) * kPitch + 2 * (own_filter() + lane / 8 % 2 * 8);
      const unsigned right = start + lane % 16 * kPitch + 2 * (kTileM + own_term());
#pragma unroll
      for (int m = 0; m < kOwnM; ++m) load_matrices<true>(a[m], left + 32 * m);
#pragma unroll
      for (int n = 0; n < kOwnN; ++n) {
        asm volatile("ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16 {%0,%1}, [%2];"
                     : "=r"(b[n][0]), "=r"(b[n][1])
                     : "r"(right + 16 * n));
      }
    } else {
      const auto at = [&](int half, int column) {
        const auto* row = reinterpret_cast<const float*>(rows + (lane % 4 + 4 * half) * kPitch);
        return as_tf32(row[column + lane / 4]);
      };
#pragma unroll
      for (int i = 0; i < 4 * kOwnM; ++i) {
        a[i / 4][i % 4] = at(i % 4 / 2, own_filter() + i / 4 * 16 + i % 2 * 8);
      }
#pragma unroll
      for (int i = 0; i < 2 * kOwnN; ++i) {
        b[i / 2][i % 2] = at(i % 2, kTileM + own_term() + i / 2 * 8);
      }
    }
#pragma unroll
    for (int i = 0; i < kOwnM * kOwnN; ++i) {
      add_product<T>(sums[i % kOwnM][i / kOwnM], a[i % kOwnM], b[i / kOwnM]);
    }
  }

  template <class Visit>
  static void each_pair(const Sums& sums, Visit visit) {
#pragma unroll
    for (int i = 0; i < 2 * kOwnM * kOwnN; ++i) {
      const int m = i / 2 / kOwnN;
      const int n = i / 2 % kOwnN;
      visit(own_filter() + 16 * m + i % 2 * 8 + threadIdx.x % 32 / 4,
            own_term() + 8 * n + threadIdx.x % 4 * 2, sums[m][n] + i % 2 * 2);
    }
  }
  bool has(int row, int column) const {
    return (kFilters % kTileM == 0 || first_filter_ + row < kFilters) &&
           (kTerms % kTileN == 0 || first_term_ + column < kTerms);
  }

  void write(const Sums& sums, float* tile) const {
    each_pair(sums, [&](int row, int column, const float* pair) {
      if (has(row, column)) store(tile + row * kTerms + column, pair[0], pair[1]);
    });
  }
  // A warp's own stores would fill only half of each sector.
  void write(const Sums& sums, bf16* tile) const {
    constexpr int kStaged = kTileN / 8 | 1;  // chunks from row to row
    __syncthreads();
    each_pair(sums, [&](int row, int column, const float* pair) {
      store(reinterpret_cast<bf16*>(shared_memory + row * kStaged) + column, pair[0], pair[1]);
    });
    __syncthreads();
#pragma unroll 6
    for (int i = threadIdx.x; i < kTileM * kTileN / 8; i += kThreads) {
      const int row = i / (kTileN / 8);
      const int chunk = i % (kTileN / 8);
      if (!has(row, 8 * chunk)) continue;
      reinterpret_cast<float4*>(tile + row * kTerms)[chunk] = shared_memory[row * kStaged + chunk];
    }
  }

  unsigned result_;
  int first_filter_;
  int first_term_;
};
