// Adding rows by index, in an order that never changes.

// The sum of `count` over the threads before this one, and over all. The whole block must call it.
inline int2 count_before(int count, int* warp_totals) {
  int sum = count;
#pragma unroll
  for (int distance = 1; distance < 32; distance *= 2) {
    const int earlier = __shfl_up_sync(~0U, sum, distance);
    if (threadIdx.x % 32 >= distance) sum += earlier;
  }
  if (threadIdx.x % 32 == 31) warp_totals[threadIdx.x / 32] = sum;
  __syncthreads();
  int2 sums{sum - count, 0};
#pragma unroll
  for (int warp = 0; warp < kThreads / 32; ++warp) {
    sums.x += warp < threadIdx.x / 32 ? warp_totals[warp] : 0;
    sums.y += warp_totals[warp];
  }
  return sums;
}

// A block keeps kRows x kColumns of the table in shared memory. It looks at every index, lists
// those that are its own, fetches their updates together and adds them one after another. With
// kByPlace their order is that of their places, so that it is the same for a sample in any slot.
template <i64 kUpdates, i64 kSize, i64 kWidth, int kRows, int kColumns, bool kByPlace, class Row>
void scatter_add(const float* updates, const Row* indices, float* table, i64 first_row,
                 i64 first_column) {
  constexpr int kRun = kUpdates % 4 == 0 ? 4 : 1;
  constexpr i64 kRounds = (kUpdates - 1) / (32 * kThreads) + 1;
  constexpr int kEach = ((kUpdates - 1) / (kRounds * kRun * kThreads) + 1) * kRun;
  constexpr int kGroups = kThreads / kColumns;
  constexpr int kFetches = kColumns < 8 ? kColumns : 8;
  constexpr int kStaged = kFetches * kGroups;
  struct Shared {
    float sums[kRows][kColumns];
    float staged[kStaged][kColumns];
    int staged_rows[kStaged];
    int warp_totals[kThreads / 32];
    unsigned short own[kEach * kThreads];
  };
  auto& shared = *reinterpret_cast<Shared*>(shared_memory);
  const int column = threadIdx.x % kColumns;
  const int group = threadIdx.x / kColumns;
  const bool inside = first_column + column < kWidth;
  const u64 rows = smaller<i64>(kRows, kSize - first_row);
  for (int row = group; row < kRows; row += kGroups) shared.sums[row][column] = 0;

  for (i64 start = 0; start < kUpdates; start += kEach * kThreads) {
    const int left = smaller<i64>(kUpdates - start, kEach * kThreads);
    const auto place = [](int i) { return (i / kRun * kThreads + threadIdx.x) * kRun + i % kRun; };
    // All loads go first, so that they wait together.
    Pack<Row, kRun> seen[kEach / kRun];
#pragma unroll
    for (int i = 0; i < kEach; i += kRun) {
      seen[i / kRun] = load<kRun>(indices + start + smaller<int>(place(i), left - kRun));
    }
    __syncthreads();
    unsigned hits = 0;
#pragma unroll
    for (int i = 0; i < kEach; ++i) {
      const bool is_own = u64(seen[i / kRun].at[i % kRun] - first_row) < rows;
      hits |= unsigned(is_own & (place(i / kRun * kRun) < left)) << i;
    }
    if constexpr (kByPlace && kEach > kRun) {
      // The threads trade their marks, so that each has those of consecutive places.
      auto* marks = reinterpret_cast<unsigned*>(shared.staged);
      marks[threadIdx.x] = hits;
      __syncthreads();
      hits = 0;
#pragma unroll
      for (int i = 0; i < kEach; i += kRun) {
        const int run = (threadIdx.x * kEach + i) / kRun;
        hits |= (marks[run % kThreads] >> (run / kThreads * kRun) & ((1U << kRun) - 1)) << i;
      }
    }
    auto [at, count] = count_before(__popc(hits), shared.warp_totals);
    for (; hits != 0; hits &= hits - 1) {
      const int i = __ffs(hits) - 1;
      shared.own[at++] = kByPlace ? threadIdx.x * kEach + i : place(i);
    }
    __syncthreads();

    for (int first = 0; first < count; first += kStaged) {
      float fetched[kFetches];
      int fetched_rows[kFetches];
#pragma unroll
      for (int i = 0; i < kFetches; ++i) {
        const i64 update = start + shared.own[smaller(first + i * kGroups + group, count - 1)];
        fetched[i] = updates[update * kWidth + (inside ? first_column + column : 0)];
        fetched_rows[i] = indices[update] - first_row;
      }
#pragma unroll
      for (int i = 0; i < kFetches; ++i) {
        shared.staged[i * kGroups + group][column] = fetched[i];
        if (column == 0) shared.staged_rows[i * kGroups + group] = fetched_rows[i];
      }
      __syncthreads();
      for (int part = first; part < smaller(first + kStaged, count); part += 32) {
        unsigned mine = 0;
#pragma unroll
        for (int i = 0; i < 32 && i < kStaged; ++i) {
          const unsigned row = shared.staged_rows[part - first + i];
          mine |= unsigned{part + i < count && row % kGroups == group} << i;
        }
        for (; mine != 0; mine &= mine - 1) {
          const int i = part - first + __ffs(mine) - 1;
          shared.sums[shared.staged_rows[i]][column] += shared.staged[i][column];
        }
      }
      __syncthreads();
    }
  }
  for (int row = group; inside && row < rows; row += kGroups) {
    table[(first_row + row) * kWidth + first_column + column] = shared.sums[row][column];
  }
}

// One thread makes kPack values of one row of one sample.
template <i64 kSamples, int kCount, int kWidth, int kPack, i64 kSize, class Row>
void merge_rows(const float* rows, const Row* indices, float* merged, i64 thread) {
  constexpr int kPacks = kWidth / kPack;
  constexpr int kRun = kCount % 4 == 0 ? 4 : 1;
  if (thread >= kSamples * kCount * kPacks) return;
  const i64 first = thread / kPacks / kCount * kCount;
  const int own = thread / kPacks % kCount;
  rows += first * kWidth + thread % kPacks * kPack;
  const Row index = indices[first + own];
  auto sum = load<kPack>(rows + i64{own} * kWidth);
  bool leads = u64(index) < kSize;
  for (int line = threadIdx.x % 32 * 32; line < kCount; line += 32 * 32) {
    prefetch(indices + first + line);
  }
#pragma unroll 2
  for (int start = 0; start < kCount; start += 32) {
    Pack<Row, kRun> others[32 / kRun];
    bool any = false;
#pragma unroll
    for (int i = 0; i < 32; i += kRun) {
      others[i / kRun] = load<kRun>(indices + first + smaller(start + i, kCount - kRun));
    }
#pragma unroll
    for (int i = 0; i < 32; ++i) any |= others[i / kRun].at[i % kRun] == index;
    if (!any || !leads) continue;
    unsigned same = 0;
#pragma unroll
    for (int i = 0; i < 32; ++i) same |= unsigned{others[i / kRun].at[i % kRun] == index} << i;
    for (; same != 0 && leads; same &= same - 1) {
      const int other = start + __ffs(same) - 1;
      leads = other >= own;
      if (other <= own || other >= kCount) continue;
      const auto more = load<kPack>(rows + i64{other} * kWidth);
#pragma unroll
      for (int i = 0; i < kPack; ++i) sum.at[i] += more.at[i];
    }
  }
  reinterpret_cast<decltype(sum)*>(merged)[thread] = leads ? sum : decltype(sum){};
}
