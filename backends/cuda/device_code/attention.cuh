// tenon.attention and its gradient, after FlashAttention-2 (Dao 2023). A block owns 128 tokens of
// one head of one sample, and streams that sample's other tokens through shared memory.
//
// No sum needs an atomic, so a sample's bits depend on nothing but the sample. Where one block owns
// all tokens, the backward pass is one launch. Else one launch owns queries and one owns keys, and
// both compute the scores.

template <class T, bool kStrict, int kTokens, int kHeads, int kGroups, int kWidth, int kTile,
          bool kCausal, bool kDrops>
class Attention {
  using F = Fragments<T, kWidth, kStrict>;
  using Own = typename F::Own;
  using Sums = typename F::Sums;

 public:
  // `owned_heads` is kHeads where the block owns queries, and kGroups where it owns keys.
  Attention(unsigned block, int owned_heads, float scale, float keep, const int* lengths,
            const i64* keys)
      : sample_(block / kBlocks / owned_heads),
        head_(block / kBlocks % owned_heads),
        block_first_(block % kBlocks * kOwned),
        first_(block_first_ + threadIdx.x / 32 * 16),
        length_(smaller(larger(lengths[sample_], 0), kTokens)),
        scale_(scale),
        keep_(keep),
        key_(kDrops ? keys[sample_] : 0) {}

  void forward(const T* q, const T* k, const T* v, T* o, float* log_sum_exp) const {
    const auto stage = key_stager(k, v);
    if (key_tiles() > 0) stage(0);
    Own queries;
    F::load_own(queries, q + place(kHeads, head_, first_), kHeads * kWidth, length_ - first_);
    Sums sums = {};
    float largest[2] = {-1e30F, -1e30F};
    float total[2] = {};
    const float to_bits = scale_ * kLog2E;
    each_key_step(stage, [&](int first_key, const char* keys) {
      float s[4][4];
      F::score(s, queries, keys);
      float next[2] = {largest[0], largest[1]};
      each_score(s, [&](float& x, int j, int i) {
        if (!sees(first_ + F::own_at(i), first_key + F::other_at(j, i))) x = lowest();
        next[i / 2] = fmaxf(next[i / 2], x);
      });
      float decay[2];
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        next[half] = F::max_of_row(next[half]);
        decay[half] = power_of_2((largest[half] - next[half]) * to_bits);
        total[half] *= decay[half];
        largest[half] = next[half];
      }
      each_score(sums, [&](float& x, int, int i) { x *= decay[i / 2]; });
      each_score(s, [&](float& x, int j, int i) {
        x = power_of_2((x - largest[i / 2]) * to_bits);
        total[i / 2] += x;
        x *= dropout(head_, first_ + F::own_at(i), first_key + F::other_at(j, i));
      });
      F::add(sums, s, keys + kTileBytes);
    });
    float inverse[2];
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const int query = first_ + F::own_at(2 * half);
      const float whole = F::sum_of_row(total[half]);
      inverse[half] = query < length_ ? 1 / whole : 0;
      if (query >= kTokens || threadIdx.x % 4 != 0) continue;
      log_sum_exp[query_index(head_, query)] =
          query < length_ ? fmaf(largest[half], scale_, logf(whole)) : 0;
    }
    F::store_own(o + place(kHeads, head_, first_), kHeads * kWidth, kTokens - first_, sums,
                 inverse);
  }

  // Also leaves in `means` each query's sum of o dy, which is the mean gradient of its weights.
  void for_queries(const T* q, const T* k, const T* v, const T* o, const float* log_sum_exp,
                   const T* dy, T* dq, float* means) const {
    const auto stage = key_stager(k, v);
    if (key_tiles() > 0) stage(0);
    const i64 own = place(kHeads, head_, first_);
    Own queries;
    Own gradients;
    Own results;
    F::load_own(queries, q + own, kHeads * kWidth, length_ - first_);
    F::load_own(gradients, dy + own, kHeads * kWidth, length_ - first_);
    F::load_own(results, o + own, kHeads * kWidth, length_ - first_);
    float offset[2];
    float mean[2];
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const int query = first_ + F::own_at(2 * half);
      offset[half] = query < length_ ? log_sum_exp[query_index(head_, query)] : 0;
      mean[half] = leave_mean(means, head_, half, gradients, results);
    }
    Sums sums = {};
    each_key_step(stage, [&](int first_key, const char* keys) {
      float s[4][4];
      float ds[4][4];
      F::score(s, queries, keys);
      F::score(ds, gradients, keys + kTileBytes);
      each_score(ds, [&](float& x, int j, int i) {
        const int query = first_ + F::own_at(i);
        const int key = first_key + F::other_at(j, i);
        const float p = sees(query, key) ? weight(s[j][i], offset[i / 2]) : 0;
        x = p * (x * dropout(head_, query, key) - mean[i / 2]);
      });
      F::add(sums, ds, keys);
    });
    F::store_own(dq + own, kHeads * kWidth, kTokens - first_, sums, {scale_, scale_});
  }

  void for_keys(const T* q, const T* k, const T* v, const float* log_sum_exp, const T* dy,
                const float* means, T* dk, T* dv) const {
    own_keys(
        q, k, v, log_sum_exp, dy, means, dk, dv, [] {}, [](int, const float (&)[2][4]) {},
        [](int, int) {});
  }

  // For bf16, a width of 32 or 64, and no more tokens than a block owns.
  void backward(const T* q, const T* k, const T* v, const T* o, const float* log_sum_exp,
                const T* dy, T* dq, T* dk, T* dv, float* means) const {
    const auto start = [&] {
      F::template stage<kOwned>(staged_keys(), k + place(kGroups, head_, 0), kGroups * kWidth,
                                length_);
      leave_means(means, o, dy);
    };
    own_keys(q, k, v, log_sum_exp, dy, means, dk, dv, start, share_score_gradients,
             [&](int head, int first) { store_query_gradients(dq, head, first); });
    const int written = smaller((length_ + kTile - 1) / kTile * kTile, kTokens);
    for (int i = threadIdx.x; i < (kTokens - written) * kShare * kWidth / 8; i += kThreads) {
      const int token = written + i / (kShare * kWidth / 8);
      reinterpret_cast<uint4*>(
          dq + place(kHeads, head_ * kShare, token))[i % (kShare * kWidth / 8)] = {};
    }
  }

 private:
  // The queries of all the heads in the block's group come in turn. `start` may write the means.
  template <class Start, class AfterStep, class AfterTile>
  void own_keys(const T* q, const T* k, const T* v, const float* log_sum_exp, const T* dy,
                const float* means, T* dk, T* dv, Start start, AfterStep after_step,
                AfterTile after_tile) const {
    const int least = kCausal ? block_first_ : 0;
    const int tiles = block_first_ < length_ ? (length_ - least + kTile - 1) / kTile : 0;
    const auto head_at = [&](int turn) { return head_ * kShare + (kShare > 1 ? turn / tiles : 0); };
    const auto first_at = [&](int turn) {
      return least + (kShare > 1 ? turn % tiles : turn) * kTile;
    };
    const auto stage_rows = [&](int turn) {
      stage_both(turn, q, dy, kHeads, head_at(turn), first_at(turn));
    };
    const auto stage_numbers = [&](int turn) {
      if (threadIdx.x >= 2 * kTile) return;
      const int head = head_at(turn);
      const int query = first_at(turn) + threadIdx.x % kTile;
      const float* from = threadIdx.x < kTile ? log_sum_exp : means;
      asm volatile("cp.async.ca.shared.global [%0], [%1], 4, %2;" ::"r"(
                       unsigned(__cvta_generic_to_shared(numbers(turn) + threadIdx.x))),
                   "l"(from + (query < length_ ? query_index(head, query) : 0)),
                   "r"(query < length_ ? 4 : 0));
    };
    const auto stage = [&](int turn) {
      stage_rows(turn);
      stage_numbers(turn);
    };
    if (tiles > 0) stage_rows(0);
    const i64 own = place(kGroups, head_, first_);
    Own keys;
    Own values;
    F::load_own(keys, k + own, kGroups * kWidth, length_ - first_);
    F::load_own(values, v + own, kGroups * kWidth, length_ - first_);
    if (tiles > 0) {
      start();
      stage_numbers(0);
    }
    Sums key_sums = {};
    Sums value_sums = {};
    each_turn(tiles * kShare, stage, [&](int turn) {
      const int first = first_at(turn);
      const int end = first_ < length_ ? smaller(length_ - first, kTile) : 0;
#pragma unroll 1
      for (int step = kCausal ? larger(first_ - first, 0) : 0; step < end; step += 16) {
        const char* queries = buffer(turn) + step * F::kPitch;
        float p[2][4];
        float ds[2][4];
        F::score(p, keys, queries);
        F::score(ds, values, queries + kTileBytes);
        each_score(p, [&](float& x, int j, int i) {
          const int other = step + F::other_at(j, i);
          const int key = first_ + F::own_at(i);
          const float factor = dropout(head_at(turn), first + other, key);
          x = sees(first + other, key) ? weight(x, numbers(turn)[other]) : 0;
          ds[j][i] = x * (ds[j][i] * factor - numbers(turn)[kTile + other]);
          x *= factor;
        });
        F::add(value_sums, p, queries + kTileBytes);
        F::add(key_sums, ds, queries);
        after_step(step, ds);
      }
      after_tile(head_at(turn), first);
    });
    F::store_own(dk + own, kGroups * kWidth, kTokens - first_, key_sums, {scale_, scale_});
    F::store_own(dv + own, kGroups * kWidth, kTokens - first_, value_sums, {1, 1});
  }

  float leave_mean(float* means, int head, int half, const Own& gradients,
                   const Own& results) const {
    const int query = first_ + F::own_at(2 * half);
    const float mean = F::dot(gradients, results, half);
    if (query < length_ && threadIdx.x % 4 == 0) means[query_index(head, query)] = mean;
    return mean;
  }
  void leave_means(float* means, const T* o, const T* dy) const {
    for (int head = head_ * kShare; head < (head_ + 1) * kShare; ++head) {
      Own gradients;
      Own results;
      F::load_own(gradients, dy + place(kHeads, head, first_), kHeads * kWidth, length_ - first_);
      F::load_own(results, o + place(kHeads, head, first_), kHeads * kWidth, length_ - first_);
      leave_mean(means, head, 0, gradients, results);
      leave_mean(means, head, 1, gradients, results);
    }
    __syncthreads();
  }

  // `backward` also has its keys in shared memory, and their scores' gradients for a tile of
  // queries.
  static constexpr int kScoresPitch = 2 * kTile + 16;
  static char* staged_keys() { return buffer(1) + (buffer(1) - buffer(0)); }
  static char* staged_scores() { return staged_keys() + kOwned * F::kPitch; }

  // Each 8 queries come to lie in the order of F::interleaved.
  static void share_score_gradients(int step, const float (&ds)[2][4]) {
    char* own = staged_scores() + threadIdx.x / 32 * 16 * kScoresPitch + 2 * step;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      auto* row = reinterpret_cast<unsigned*>(own + F::own_at(i % 2 * 2) * kScoresPitch);
      row[i / 2 * 4 + threadIdx.x % 4] = paired(ds[i / 2] + i % 2 * 2);
    }
  }

  // A warp takes 16 of the tile's queries, and half of their width.
  void store_query_gradients(T* dq, int head, int first) const {
    constexpr int kEights = kWidth / 16;
    const int lane = threadIdx.x % 32;
    const int own = threadIdx.x / 64 * 16;
    const int column = threadIdx.x / 32 % 2 * (kWidth / 2);
    float sums[kEights][4] = {};
    __syncthreads();
    const unsigned scores = unsigned(__cvta_generic_to_shared(staged_scores())) +
                            (lane % 8 + lane / 16 * 8) * kScoresPitch +
                            2 * (own + lane / 8 % 2 * 8);
    const unsigned keys = unsigned(__cvta_generic_to_shared(staged_keys())) +
                          lane % 16 * F::kPitch + 2 * (column + lane / 16 * 8);
    const int seen = seen_by(first + own, 16);
#pragma unroll
    for (int key = 0; key < kOwned; key += 16) {
      if (key >= seen) break;
      unsigned a[4];
      load_matrices<true>(a, scores + key * kScoresPitch);
#pragma unroll
      for (int n = 0; n < kEights; n += 2) {
        unsigned b[4];
        load_matrices<true>(b, keys + key * F::kPitch + 16 * n);
        add_product<T>(sums[n], a, {b[0], b[1]});
        add_product<T>(sums[n + 1], a, {b[2], b[3]});
      }
    }
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const int query = first + own + 8 * half + F::interleaved(lane / 4);
      F::store_row(dq + place(kHeads, head, query) + column, query < kTokens, sums, half, scale_);
    }
  }

  static constexpr int kOwned = kThreads / 2;
  static constexpr int kBlocks = (kTokens + kOwned - 1) / kOwned;  // for one head
  static constexpr int kShare = kHeads / kGroups;
  static constexpr int kTileBytes = kTile * F::kPitch;
  static constexpr float kLog2E = 1.44269504088896341F;

  static float lowest() { return __uint_as_float(0xFF800000U); }
  static float power_of_2(float x) {
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
  }
  template <int kEights, class Visit>
  static void each_score(float (&scores)[kEights][4], Visit visit) {
#pragma unroll
    for (int i = 0; i < 4 * kEights; ++i) visit(scores[i / 4][i % 4], i / 4, i % 4);
  }

  // Turns use two buffers by turns. Each has two tiles of rows, and then two numbers for each row.
  static char* buffer(int turn) {
    return reinterpret_cast<char*>(shared_memory) + (turn & 1) * 2 * (kTileBytes + 4 * kTile);
  }
  static float* numbers(int turn) {
    return reinterpret_cast<float*>(buffer(turn) + 2 * kTileBytes);
  }

  // The first turn is staged already.
  template <class Stage, class Visit>
  static void each_turn(int turns, Stage stage, Visit visit) {
#pragma unroll 1
    for (int turn = 0; turn < turns; ++turn) {
      asm volatile("cp.async.wait_all;" ::: "memory");
      __syncthreads();
      if (turn + 1 < turns) stage(turn + 1);
      visit(turn);
    }
  }

  i64 place(int heads, int head, int token) const {
    return ((i64{sample_} * kTokens + token) * heads + head) * kWidth;
  }
  i64 query_index(int head, int query) const {
    return (i64{sample_} * kHeads + head) * kTokens + query;
  }
  bool sees(int query, int key) const {
    return query < length_ && (kCausal ? key <= query : key < length_);
  }
  float weight(float score, float log_sum_exp) const {
    return power_of_2(fmaf(score, scale_, -log_sum_exp) * kLog2E);
  }
  float dropout(int head, int query, int key) const {
    if (!kDrops) return 1;
    const u64 counter = (u64(head) * kTokens + query) * kTokens + key;
    return uniform(hash(key_, counter)) < keep_ ? 1 / keep_ : 0;
  }

  void stage_both(int turn, const T* a, const T* b, int heads, int head, int first) const {
    const i64 from = place(heads, head, first);
    F::template stage<kTile>(buffer(turn), a + from, heads * kWidth, length_ - first);
    F::template stage<kTile>(buffer(turn) + kTileBytes, b + from, heads * kWidth, length_ - first);
  }

  // How many keys the `count` queries from `first` see between them.
  int seen_by(int first, int count) const {
    return first >= length_ ? 0 : kCausal ? smaller(length_, first + count) : length_;
  }
  int key_tiles() const { return (seen_by(block_first_, kOwned) + kTile - 1) / kTile; }
  auto key_stager(const T* k, const T* v) const {
    return
        [this, k, v](int turn) { stage_both(turn, k, v, kGroups, head_ / kShare, turn * kTile); };
  }
  // Visits 32 keys at a time, whose values lie a tile further on.
  template <class Stage, class Visit>
  void each_key_step(Stage stage, Visit visit) const {
    each_turn(key_tiles(), stage, [&](int turn) {
      const int end = smaller(seen_by(first_, 16) - turn * kTile, kTile);
#pragma unroll 1
      for (int step = 0; step < end; step += 32) {
        visit(turn * kTile + step, buffer(turn) + step * F::kPitch);
      }
    });
  }

  int sample_;
  int head_;
  int block_first_;
  int first_;  // of the warp's 16 tokens
  int length_;
  float scale_;
  float keep_;
  u64 key_;
};
