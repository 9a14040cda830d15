// The largest scores of each row. Of equal ones, the first counts as the larger.

// Sets of at most 32 others lie whole in one lane's slots.
template <class Scores, int kSets, int kSize>
void largest_of_small_sets(const float* rows, const float* others, const float* offsets,
                           float* values, int* places, i64 first_row) {
  constexpr int kEach = 32 / kSize;
  const auto other_at = [](int tile, int column) {
    const int slot = column / 8 * 2 + column % 2;
    const int set = (tile * kEach + slot / kSize) * 4 + column % 8 / 2;
    return slot < kEach * kSize && set < kSets ? set * kSize + slot % kSize : -1;
  };
  const auto visit = [&](int tile, const Fragment(&scores)[Scores::kOwn]) {
#pragma unroll
    for (int list = 0; list < 2 * Scores::kOwn * kEach; ++list) {
      const int own = list / kEach;
      const int first = list % kEach * kSize;
      float best = score_at(scores[own / 2], own % 2, first);
      int place = 0;
#pragma unroll
      for (int i = 1; i < kSize; ++i) {
        const float score = score_at(scores[own / 2], own % 2, first + i);
        place = score > best ? i : place;
        best = fmaxf(best, score);
      }
      const i64 row = first_row + Scores::row_of(own / 2, own % 2);
      const int set = (tile * kEach + list % kEach) * 4 + threadIdx.x % 4;
      if (row < Scores::kRows && set < kSets) {
        values[row * kSets + set] = best;
        places[row * kSets + set] = place;
      }
    }
  };
  Scores::run(rows, first_row, others, offsets, (kSets - 1) / (4 * kEach) + 1, other_at, visit);
}

template <class Scores, int kSets, int kSize>
void largest_of_large_sets(const float* rows, const float* others, const float* offsets,
                           float* values, int* places, i64 first_row) {
  constexpr int kTiles = (kSize - 1) / kTileColumns + 1;
  const auto other_at = [](int tile, int column) {
    const int place = tile % kTiles * kTileColumns + column;
    return kSize % kTileColumns == 0 || place < kSize ? tile / kTiles * kSize + place : -1;
  };
  ArgMax<float> bests[2 * Scores::kOwn];
  const auto visit = [&](int tile, const Fragment(&scores)[Scores::kOwn]) {
#pragma unroll
    for (int own = 0; own < 2 * Scores::kOwn; ++own) {
      float best = score_at(scores[own / 2], own % 2, 0);
      int slot = 0;
#pragma unroll
      for (int i = 1; i < 32; ++i) {
        const float score = score_at(scores[own / 2], own % 2, i);
        slot = score > best ? i : slot;
        best = fmaxf(best, score);
      }
      bests[own].add(best, tile % kTiles * kTileColumns + column_of(slot));
    }
    if (tile % kTiles != kTiles - 1) return;
#pragma unroll
    for (int own = 0; own < 2 * Scores::kOwn; ++own) {
      combine<1, 4>(bests[own]);
      const i64 row = first_row + Scores::row_of(own / 2, own % 2);
      if (row < Scores::kRows && threadIdx.x % 4 == 0) {
        values[row * kSets + tile / kTiles] = bests[own].value;
        places[row * kSets + tile / kTiles] = bests[own].result();
      }
      bests[own] = {};
    }
  };
  Scores::run(rows, first_row, others, offsets, kSets * kTiles, other_at, visit);
}

struct alignas(8) Entry {
  float value;
  int place;

  // Larger for the entry that comes first, and never zero.
  u64 key() const {
    const unsigned bits = __float_as_uint(value + 0.0F);
    return u64{bits ^ (bits >> 31 != 0 ? ~0U : 1U << 31)} << 32 | ~unsigned(place);
  }
};

inline int sum_over_warp(int x) {
#if __CUDA_ARCH__ >= 800
  return __reduce_add_sync(~0U, x);
#else
  for (int distance = 16; distance > 0; distance /= 2) x += __shfl_xor_sync(~0U, x, distance);
  return x;
#endif
}

// A key that `count` keys reach, or 1 if there are no more. `reaching` counts this lane's share.
template <class Reaching>
u64 find_threshold(int count, Reaching reaching) {
  u64 threshold = 0;
#pragma unroll 1
  for (u64 bit = u64{1} << 63; bit != 0; bit /= 2) {
    const int reached = sum_over_warp(reaching(threshold | bit));
    if (reached >= count) threshold |= bit;
    if (reached == count) break;
  }
  return larger<u64>(threshold, 1);
}

// The four lanes of a row append to its list in turn: entry i is number i / 4 of lane i % 4, which
// has `filled` of them. This moves the kCount largest to the front, and gives the least of those.
template <int kCapacity, int kCount>
__noinline__ float keep_largest(Entry* list, int filled) {
  constexpr int kEach = kCapacity / 32;
  const int lane = threadIdx.x % 32;
  Entry entries[kEach];
  u64 keys[kEach];
#pragma unroll
  for (int i = 0; i < kEach; ++i) {
    const bool exists = i * 8 + lane / 4 < filled;
    entries[i] = exists ? list[i * 32 + lane] : Entry{};
    keys[i] = exists ? entries[i].key() : 0;
  }
  const u64 threshold = find_threshold(kCount, [&](u64 limit) {
    int count = 0;
#pragma unroll
    for (int i = 0; i < kEach; ++i) count += keys[i] >= limit;
    return count;
  });
  __syncwarp();
  Max<float> negated_least;
  int kept = 0;
#pragma unroll
  for (int i = 0; i < kEach; ++i) {
    const unsigned keeping = __ballot_sync(~0U, keys[i] >= threshold);
    if (keys[i] >= threshold) {
      list[kept + __popc(keeping & ((1U << lane) - 1))] = entries[i];
      negated_least.add(-entries[i].value, 0);
    }
    kept += __popc(keeping);
  }
  __syncwarp();
  combine<1, 32>(negated_least);
  return kept == kCount ? -negated_least.value : lowest_score();
}

// A warp writes the first kCount entries in order.
template <int kCount>
__noinline__ void write_in_order(const Entry* list, float* values, int* places) {
  for (int i = threadIdx.x % 32; i < kCount; i += 32) {
    const Entry entry = list[i];
    int rank = 0;
#pragma unroll 8
    for (int other = 0; other < kCount; ++other) rank += list[other].key() > entry.key();
    values[rank] = entry.value;
    places[rank] = entry.place;
  }
}

// Written out, since the compiler would branch for each score. A lane's entries lie four apart.
inline void append_if_above(float threshold, Entry entry, Entry*& end) {
  asm volatile(
      "{\n.reg .pred above;\nsetp.gt.f32 above, %1, %3;\n"
      "@above st.global.v2.b32 [%0], {%4, %2};\n@above add.s64 %0, %0, 32;\n}"
      : "+l"(end)
      : "f"(entry.value), "r"(entry.place), "f"(threshold), "r"(__float_as_int(entry.value))
      : "memory");
}

// A row lists the scores that beat its threshold, which rises whenever the list is cut back to
// kCount. `lists` has kCapacity entries for each of the block's rows that exist.
template <class Scores, int kOthers, int kCount, int kCapacity>
void top_products(const float* rows, const float* others, const float* offsets, float* values,
                  int* places, Entry* lists, i64 first_row) {
  constexpr int kTiles = (kOthers - 1) / kTileColumns + 1;
  constexpr int kLists = 2 * Scores::kOwn;
  const int lane = threadIdx.x % 32;
  const auto is_real = [&](int own) {
    return first_row + Scores::row_of(own / 2, own % 2) < Scores::kRows;
  };
  float thresholds[kLists];
  Entry* ends[kLists];
  const auto start_of = [&](int own) {
    return lists + Scores::row_of(own / 2, own % 2) * kCapacity + lane % 4;
  };
#pragma unroll
  for (int own = 0; own < kLists; ++own) {
    thresholds[own] = is_real(own) ? lowest_score() : -lowest_score();
    ends[own] = start_of(own);
  }
  const auto other_at = [](int tile, int column) {
    const int other = tile * kTileColumns + column;
    return other < kOthers ? other : -1;
  };
  const auto visit = [&](int tile, const Fragment(&scores)[Scores::kOwn]) {
#pragma unroll
    for (int i = 0; i < 32 * kLists; ++i) {
      const int own = i % kLists;
      const int slot = i / kLists;
      const Entry entry{score_at(scores[own / 2], own % 2, slot),
                        tile * kTileColumns + column_of(slot)};
      append_if_above(thresholds[own], entry, ends[own]);
    }
    __syncwarp();
    // Every warp waits for one that cuts, so all cut together whenever the others seen have
    // doubled.
    const bool is_last = tile == kTiles - 1;
    const bool is_due = is_last || ((tile & (tile + 1)) == 0 && (tile + 1) * kTileColumns > kCount);
#pragma unroll
    for (int own = 0; own < kLists; ++own) {
      const int filled = int(ends[own] - start_of(own)) / 4;
      unsigned due = __ballot_sync(~0U, (is_due && is_real(own)) || filled > kCapacity / 4 - 32);
      while (due != 0) {
        const int quad = (__ffs(due) - 1) / 4;
        due &= ~(15U << 4 * quad);
        const int row = Scores::row_of(own / 2, own % 2) - lane / 4 + quad;
        const int theirs = __shfl_sync(~0U, filled, 4 * quad + lane % 4);
        const int kept = smaller(sum_over_warp(lane < 4 ? theirs : 0), kCount);
        const float least = keep_largest<kCapacity, kCount>(lists + row * kCapacity, theirs);
        if (lane / 4 == quad) {
          thresholds[own] = least;
          ends[own] = start_of(own) + (kept + 3 - lane % 4) / 4 * 4;
        }
        if (const i64 first = (first_row + row) * kCount; is_last) {
          write_in_order<kCount>(lists + row * kCapacity, values + first, places + first);
        }
      }
    }
  };
  Scores::run(rows, first_row, others, offsets, kTiles, other_at, visit);
  __syncthreads();
}

// A warp takes a row.
template <i64 kRows, int kWidth, int kCount>
void top_k(const float* x, float* values, int* places, i64 row) {
  if (row >= kRows) return;
  const int lane = threadIdx.x % 32;
  const auto entry = [&](int i) { return Entry{x[row * kWidth + i], i}; };
  const auto reaching = [&](u64 limit) {
    int count = 0;
    for (int i = lane; i < kWidth; i += 32) count += entry(i).key() >= limit;
    return count;
  };
  const u64 threshold = find_threshold(kCount, reaching);
  for (int first = 0; first < kWidth; first += 32) {
    const bool is_kept = first + lane < kWidth && entry(first + lane).key() >= threshold;
    for (unsigned kept = __ballot_sync(~0U, is_kept); kept != 0; kept &= kept - 1) {
      const Entry own = entry(first + __ffs(kept) - 1);
      const int rank = sum_over_warp(reaching(own.key())) - 1;
      if (lane != 0) continue;
      values[row * kCount + rank] = own.value;
      places[row * kCount + rank] = own.place;
    }
  }
}
