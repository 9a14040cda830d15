// The recurrent ops of docs/ops.md. The states are cut into tiles of rows and units, and a block
// takes its own tiles through all steps. Each thread has a few neighbouring units of one row.
//
// If a block has all units of its rows, no step waits for another block. Otherwise the blocks that
// share a tile's rows meet after each step, and the launch must be cooperative.
//
// With `Given` for its sums, a launch takes one step, whose product is in memory already.

enum class Cell { kLstm, kGru, kTanh, kRelu };

// What a block wrote before it counted up is there for a block that has read the new count. The
// count starts again from zero at `end`.
inline void count_up(unsigned* counter, unsigned end) {
  asm volatile("red.release.gpu.global.inc.u32 [%0], %1;" ::"l"(counter), "r"(end - 1) : "memory");
}
inline unsigned read_counter(const unsigned* counter) {
  unsigned count;
  asm volatile("ld.acquire.gpu.global.u32 %0, [%1];" : "=r"(count) : "l"(counter) : "memory");
  return count;
}

struct Given {
  static constexpr int kRows = 16;
  const float* sums;
  int turn;  // the steps taken before
};
template <class Sums>
constexpr bool kIsGiven = false;
template <>
constexpr bool kIsGiven<Given> = true;

// The last four are as in codegen/recurrence_plan.hpp.
template <Cell kCell, int kRows, int kSteps, int kUnits, bool kReverse, class Sums, int kTileUnits,
          int kDown, int kAcross, int kKeptPitch>
struct Recurrence {
  static constexpr int kGates = kCell == Cell::kLstm ? 4 : kCell == Cell::kGru ? 3 : 1;
  static constexpr int kSaved = kGates == 1 ? 1 : kGates + 1;
  static constexpr int kTileRows = Sums::kRows;
  // A block's tiles for each step.
  static constexpr int kRowTurns = (kRows - 1) / (kDown * kTileRows) + 1;
  static constexpr int kUnitTurns = (kUnits - 1) / (kAcross * kTileUnits) + 1;
  static constexpr int kTurns = kRowTurns * kUnitTurns;
  static constexpr int kOwn = (kTileRows * kTileUnits - 1) / kThreads + 1;  // units
  static constexpr int kPack = kUnits % 4 == 0 ? 4 : 1;
  static constexpr int kOwnPack = kOwn < kPack ? kOwn : kPack;
  static constexpr bool kMeets = kAcross > 1 && !kIsGiven<Sums>;
  using Own = Pack<float, kOwn>;

  const int* lengths;
  unsigned* counters;  // for each tile of rows, how many steps its blocks have ended in all
  unsigned block;
  Given given;
  int first_row;
  int row;
  int length;
  int unit_turn = 0;
  int first_unit = 0;

  Recurrence(const int* lengths, unsigned* counters, unsigned block, Given given = {})
      : lengths(lengths), counters(counters), block(block), given(given) {
    enter_rows(0);
  }

  static int time(int step) { return kReverse ? kSteps - 1 - step : step; }
  int first_turn() const { return kIsGiven<Sums> ? given.turn : 0; }
  int end_turn() const { return kIsGiven<Sums> ? given.turn + 1 : kSteps * kTurns; }
  static int line() { return threadIdx.x / (kTileUnits / kOwn); }
  static int column() { return threadIdx.x % (kTileUnits / kOwn) * kOwn; }
  bool is_last(int t) const { return t < length && t == (kReverse ? 0 : length - 1); }
  int first_unit_in(int turn) const { return (block % kAcross * kUnitTurns + turn) * kTileUnits; }

  // The smallest tile leaves half the threads without a row.
  void enter_rows(int turn) {
    first_row = (turn * kDown + block / kAcross) * kTileRows;
    row = line() < kTileRows ? first_row + line() : kRows;
    length = row < kRows ? smaller(larger(lengths[row], 0), kSteps) : 0;
  }
  // Going back and forth finds the weights of the latest tile still in the cache.
  void enter(int turn) {
    const int lap = turn / kUnitTurns;
    if (kRowTurns > 1) enter_rows(lap % kRowTurns);
    unit_turn = lap % 2 == 0 ? turn % kUnitTurns : kUnitTurns - 1 - turn % kUnitTurns;
    first_unit = first_unit_in(unit_turn);
  }
  // Until all units of these rows have ended the step before.
  void wait_for_others(int turn) const {
    if (!kMeets || turn % kUnitTurns != 0) return;
    if (threadIdx.x == 0) {
      while (read_counter(counters + first_row / kTileRows) < turn / kTurns * kAcross) {
      }
    }
    __syncthreads();
  }
  void leave(int turn) const {
    __syncthreads();
    if (kMeets && turn % kUnitTurns == kUnitTurns - 1 && threadIdx.x == 0) {
      count_up(counters + first_row / kTileRows, kSteps * kAcross);
    }
  }

  // The start of one of `blocks` blocks of units at time t.
  i64 place(int t, int blocks = 1, int block = 0) const {
    return ((i64{row} * kSteps + t) * blocks + block) * kUnits;
  }
  i64 row_place() const { return i64{row} * kUnits; }

  Own get(const float* units, bool wanted) const {
    Own own{};
#pragma unroll
    for (int i = 0; i < kOwn; i += kOwnPack) {
      const int unit = first_unit + column() + i;
      if (wanted && unit < kUnits) {
        *reinterpret_cast<Pack<float, kOwnPack>*>(own.at + i) = load<kOwnPack>(units + unit);
      }
    }
    return own;
  }
  // Zeros unless `real`.
  void put(float* units, const Own& own, bool real) const {
#pragma unroll
    for (int i = 0; i < kOwn; i += kOwnPack) {
      const int unit = first_unit + column() + i;
      if (row < kRows && unit < kUnits) {
        *reinterpret_cast<Pack<float, kOwnPack>*>(units + unit) =
            real ? load<kOwnPack>(own.at + i) : Pack<float, kOwnPack>{};
      }
    }
  }
  // Of the latest product, in one of its `blocks` blocks of units.
  Own own_sums(int blocks, int block) const {
    if constexpr (kIsGiven<Sums>) {
      return get(given.sums + row_place() * blocks + block * kUnits, row < kRows);
    } else {
      constexpr int kAtOnce = kOwn < 4 ? kOwn : 4;
      Own own;
#pragma unroll
      for (int i = 0; i < kOwn; i += kAtOnce) {
        *reinterpret_cast<Pack<float, kAtOnce>*>(own.at + i) =
            Sums::template total<kAtOnce>(line() % kTileRows, block * kTileUnits + column() + i);
      }
      return own;
    }
  }

  // The weight at depth k for column n of the product of a tile whose units start at `first`.
  // Forward, the product has a block of columns for each gate.
  template <bool kForward>
  static const float* weight_at(const float* w, int first, int n, int k) {
    const int unit = smaller(first + n % kTileUnits, kUnits - 1);
    return w +
           (kForward ? (i64{n / kTileUnits} * kUnits + unit) * kUnits + k : i64{k} * kUnits + unit);
  }
  // A block may keep its weights in shared memory, after the sums, with a line for each column.
  static float* kept(int turn, int n, int k) {
    return Sums::place(Sums::kLayers, 0, 0) + (turn * Sums::kColumns + n) * kKeptPitch + k;
  }
  template <bool kForward>
  void keep_weights(const float* w) const {
    constexpr int kDepth = kForward ? kUnits : kGates * kUnits;
    constexpr int kLines = kUnitTurns * Sums::kColumns;
#pragma unroll 8
    for (int i = threadIdx.x; i < kLines * kKeptPitch; i += kThreads) {
      const int n = kForward ? i / kKeptPitch : i % kLines;
      const int k = kForward ? i % kKeptPitch : i / kLines;
      const float weight = *weight_at<kForward>(w, first_unit_in(n / Sums::kColumns),
                                                n % Sums::kColumns, smaller(k, kDepth - 1));
      *kept(0, n, k) = k < kDepth ? Sums::rounded(weight) : 0;
    }
  }

  // Multiplies the rows' states, or their gates' gradients, at time t by the weights.
  template <bool kForward>
  void multiply(const float* series, const float* w, int t) const {
    constexpr int kDepth = kForward ? kUnits : kGates * kUnits;
    const auto read = [&](int n, int k) {
      return load<kPack>(series + (i64{n} * kSteps + t) * kDepth + k);
    };
    const Operand<kRows, kDepth, true, kPack, int, decltype(read)> rows{read};
    if constexpr (kKeptPitch > 0) {
      const auto weight = [&](int n, int k) { return load<4>(kept(unit_turn, n, k)); };
      using Kept =
          Operand<Sums::kColumns, (kDepth + 3) / 4 * 4, true, 4, int, decltype(weight), true>;
      Sums::multiply(rows, Kept{weight}, first_row, 0, 0);
    } else if constexpr (!kIsGiven<Sums>) {
      // Backward, a thread loads neighbouring units, and those past the end repeat the last pack.
      constexpr int kWidth = kForward || kPack < Sums::kLaneColumns ? kPack : Sums::kLaneColumns;
      const auto weight = [&](int n, int k) {
        return load<kWidth>(weight_at<kForward>(w, kForward ? first_unit : n, kForward ? n : 0, k));
      };
      using Weights = Operand<kForward ? Sums::kColumns : kUnits, kDepth, kForward, kWidth, int,
                              decltype(weight)>;
      Sums::multiply(rows, Weights{weight}, first_row, kForward ? 0 : first_unit, 0);
    }
  }

  // Makes `gates` the saved blocks, and gives the new state. `c` becomes the new cell.
  static float advance(Own (&gates)[kSaved], const Own (&u)[kGates], int i, float h, float& c) {
    const auto gate = [&](int g) -> float& { return gates[g].at[i]; };
    const auto sum = [&](int g) { return gate(g) + u[g].at[i]; };
    if constexpr (kGates == 1) {
      return gate(0) = kCell == Cell::kTanh ? tanhf(sum(0)) : larger(sum(0), 0.0F);
    } else {
      gate(0) = sigmoid(sum(0));
      gate(1) = sigmoid(sum(1));
      if constexpr (kCell == Cell::kGru) {
        gate(3) = u[2].at[i];
        gate(2) = tanhf(gate(2) + gate(0) * gate(3));
        return (1 - gate(1)) * gate(2) + gate(1) * h;
      } else {
        gate(2) = tanhf(sum(2));
        gate(3) = sigmoid(sum(3));
        gate(4) = c;
        c = gate(1) * c + gate(0) * gate(2);
        return gate(3) * tanhf(c);
      }
    }
  }

  // `carry` is scratch memory, [kRows, kUnits], and `b` may be null.
  void forward(const float* x, const float* w, const float* b, float* states, float* last,
               float* previous, float* saved, float* carry) {
    if constexpr (kKeptPitch > 0) keep_weights<true>(w);
#pragma unroll 1
    for (int turn = first_turn(); turn < end_turn(); ++turn) {
      enter(turn);
      const int step = turn / kTurns;
      const int t = time(step);
      const bool real = t < length;
      Own gates[kSaved];
      Own u[kGates];
#pragma unroll
      for (int g = 0; g < kGates; ++g) {
        gates[g] = get(x + place(t, kGates, g), real);
        u[g] = get(b + g * kUnits, b != nullptr);
      }
      Own h = get(previous + place(t), kCell == Cell::kGru && real && step > 0);
      Own c = get(carry + row_place(), kCell == Cell::kLstm && real && step > 0);
      if (step > 0) {
        wait_for_others(turn);
        multiply<true>(previous, w, t);
#pragma unroll
        for (int g = 0; g < kGates; ++g) {
          const Own sums = own_sums(kGates, g);
#pragma unroll
          for (int i = 0; i < kOwn; ++i) u[g].at[i] += sums.at[i];
        }
      }
#pragma unroll
      for (int i = 0; i < kOwn; ++i) h.at[i] = advance(gates, u, i, h.at[i], c.at[i]);

#pragma unroll
      for (int s = 0; s < kSaved; ++s) put(saved + place(t, kSaved, s), gates[s], real);
      put(states + place(t), h, real);
      if (kCell == Cell::kLstm) put(carry + row_place(), c, real);
      if (step == 0) put(previous + place(t), h, false);
      if (step + 1 < kSteps)
        put(previous + place(time(step + 1)), h, real && time(step + 1) < length);
      if (step == 0 || is_last(t)) put(last + row_place(), h, is_last(t));
      leave(turn);
    }
  }

  // Makes the first blocks of `gates` into dx. `handed` is dc, or a GRU's dh z.
  static void retreat(Own (&gates)[kSaved], int i, float dh, float h, float& handed) {
    const auto gate = [&](int g) -> float& { return gates[g].at[i]; };
    const float first = gate(0);
    if constexpr (kGates == 1) {
      gate(0) = kCell == Cell::kTanh ? dh * (1 - first * first) : first > 0 ? dh : 0;
    } else if constexpr (kCell == Cell::kGru) {
      const float z = gate(1);
      const float n = gate(2);
      dh += handed;
      gate(2) = dh * (1 - z) * (1 - n * n);
      gate(0) = gate(2) * gate(3) * first * (1 - first);
      gate(1) = dh * (h - n) * z * (1 - z);
      gate(3) = gate(2) * first;
      handed = dh * z;
    } else {
      const float f = gate(1);
      const float g = gate(2);
      const float o = gate(3);
      const float q = tanhf(f * gate(4) + first * g);
      const float e = handed + dh * o * (1 - q * q);
      gate(0) = e * g * first * (1 - first);
      gate(1) = e * gate(4) * f * (1 - f);
      gate(2) = e * first * (1 - g * g);
      gate(3) = dh * q * o * (1 - o);
      handed = e * f;
    }
  }

  // `dstates` and `dlast` may be null. `du` is `dx` unless the cell is a GRU.
  void backward(const float* saved, const float* w, const float* previous, const float* dstates,
                const float* dlast, float* dx, float* du, float* carry) {
    if constexpr (kKeptPitch > 0) keep_weights<false>(w);
#pragma unroll 1
    for (int turn = first_turn(); turn < end_turn(); ++turn) {
      enter(turn);
      const int step = kSteps - 1 - turn / kTurns;
      const int t = time(step);
      const bool real = t < length;
      const bool follows = real && !is_last(t);
      Own gates[kSaved];
#pragma unroll
      for (int s = 0; s < kSaved; ++s) gates[s] = get(saved + place(t, kSaved, s), real);
      const Own h = get(previous + place(t), kCell == Cell::kGru && real);
      const Own from_states = get(dstates + place(t), dstates != nullptr && real);
      Own dh = get(dlast + row_place(), dlast != nullptr && is_last(t));
      Own handed = get(carry + row_place(), kGates > 1 && follows);
      if (step + 1 < kSteps) {
        wait_for_others(turn);
        multiply<false>(du, w, time(step + 1));
        if (follows) dh = own_sums(1, 0);
      }
#pragma unroll
      for (int i = 0; i < kOwn; ++i)
        retreat(gates, i, dh.at[i] + from_states.at[i], h.at[i], handed.at[i]);

#pragma unroll
      for (int g = 0; g < kGates; ++g) {
        put(dx + place(t, kGates, g), gates[g], real);
        if constexpr (kCell == Cell::kGru)
          put(du + place(t, kGates, g), gates[g == 2 ? 3 : g], real);
      }
      if (kGates > 1) put(carry + row_place(), handed, real);
      leave(turn);
    }
  }
};
