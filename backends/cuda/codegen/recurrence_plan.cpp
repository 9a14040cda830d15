#include "codegen/recurrence_plan.hpp"

#include "codegen/units.hpp"

namespace tenon::cuda {

bool has_large_steps(Node node) {
  constexpr int64_t kMostMultiplications = 1 << 28;
  return is_recurrence(node) &&
         node.input(0).dim(0) * node.input(1).elements() > kMostMultiplications;
}

RecurrencePlan::RecurrencePlan(Node node, tenon_precision precision, const Target& target)
    : is_forward(node.op() == "tenon.recurrent"),
      is_strict(precision == TENON_PRECISION_FP32),
      rows(node.input(0).dim(0)),
      units(node.input(1).dim(1)),
      gates(node.input(1).dim(0) / units),
      tiling(is_forward ? Tiling{2, gates, 1, 8, 1} : Tiling{2, 4, 1, 2, 1}),
      tile_units(64),
      down(divide_up(rows, tiling.rows())) {
  constexpr int64_t kFetchesInFlight = 24;
  fit_steps(tiling, depth(), kFetchesInFlight);
  if (units <= tile_units) return;
  // Blocks that never wait can run beside other work, such as the other direction's.
  int64_t least = step_cycles(target) * 3 / 4;
  for (const RecurrencePlan& plan : spread_plans(target)) {
    if (const int64_t cycles = plan.step_cycles(target); cycles < least) {
      least = cycles;
      *this = plan;
    }
  }
}

// The threads that load together then meet in no bank.
int64_t RecurrencePlan::kept_pitch() const {
  return keeps_weights ? divide_up(depth(), 32) * 32 + (is_strict ? 4 : 16) : 0;
}

int64_t RecurrencePlan::shared_bytes() const {
  return tiling.shared_bytes() + 4 * unit_turns() * tiling.columns() * kept_pitch();
}

// Each has at most one block for each multiprocessor.
std::vector<RecurrencePlan> RecurrencePlan::spread_plans(const Target& target) const {
  std::vector<RecurrencePlan> plans;
  RecurrencePlan plan = *this;
  const auto add_tilings = [&](int64_t tile_rows) {
    for (int64_t warps_m = 1; warps_m <= tile_rows / 16; warps_m *= 2) {
      for (int64_t warps_n = 1; warps_m * warps_n <= 8; warps_n *= 2) {
        if (plan.fit_tiling(tile_rows, warps_m, warps_n, target)) plans.push_back(plan);
      }
    }
  };
  for (const int64_t tile_rows : {16, 32, 64}) {
    for (const int64_t width : {8, 16, 32}) {
      const int64_t tiles_across = divide_up(units, width);
      const int64_t most_down = std::min(divide_up(rows, tile_rows), target.multiprocessors / 2);
      plan.tile_units = width;
      for (plan.down = 1; plan.down <= most_down; ++plan.down) {
        const int64_t turns = divide_up(tiles_across, target.multiprocessors / plan.down);
        plan.across = divide_up(tiles_across, turns);
        add_tilings(tile_rows);
      }
    }
  }
  return plans;
}

// False if the warps cannot be laid out like this.
bool RecurrencePlan::fit_tiling(int64_t tile_rows, int64_t warps_m, int64_t warps_n,
                                const Target& target) {
  const int64_t eights = (is_forward ? gates : 1) * tile_units / 8;
  tiling = {tile_rows / 8 / warps_m, eights / warps_n, warps_m, warps_n, 1};
  const auto fits = [&] { return shared_bytes() <= target.block_shared_bytes(); };
  keeps_weights = true;
  if (!fits()) keeps_weights = false;
  // What the sums and the gates leave of a thread's registers is for loads of four.
  constexpr int64_t kRegisters = 190;
  const int64_t own_units = divide_up(tile_rows * tile_units, kThreads);
  const int64_t fetches =
      (kRegisters - 2 * tiling.own_m * tiling.own_n - (2 * gates + 3) * own_units) / 4;
  const int64_t in_step = tiling.own_m + tiling.own_n;
  if (eights % warps_n != 0 || !fits() || fetches < in_step) return false;
  // Kept weights need not be loaded ahead.
  const int64_t most_ahead =
      keeps_weights ? (fetches - tiling.own_n) / tiling.own_m : fetches / in_step;
  // A ragged depth costs a test for every load.
  for (int64_t ahead = most_ahead; 2 * ahead > most_ahead; --ahead) {
    fit_steps(tiling, depth(), ahead * in_step);
    if (tiling.depth() == depth()) return true;
  }
  fit_steps(tiling, depth(), most_ahead * in_step);
  return true;
}

// A rough cost, which only has to rank the plans.
int64_t RecurrencePlan::step_cycles(const Target& target) const {
  constexpr int64_t kMeeting = 3 * kTripToCache;
  constexpr int64_t kFarBytesPerCycle = 32;
  constexpr int64_t kNearBytesPerCycle = 128;
  const Tiling& t = tiling;
  const int64_t state_bytes = 4 * t.rows() * depth();
  const int64_t weight_bytes = 4 * t.columns() * depth();
  // Meeting other blocks empties the multiprocessor's cache.
  const bool has_near_weights =
      is_spread() ? keeps_weights : unit_turns() * weight_bytes <= target.block_shared_bytes();
  const int64_t far = (state_bytes + (has_near_weights ? 0 : weight_bytes)) / kFarBytesPerCycle;
  const int64_t near =
      (2 * state_bytes * t.warps_n + weight_bytes * t.warps_m + 2 * t.shared_bytes()) /
      kNearBytesPerCycle;
  const int64_t multiplying = t.rows() * t.columns() * t.depth() / (is_strict ? 64 : 512);
  const int64_t trips = is_strict ? 2 * t.steps : t.steps / t.unroll;
  const int64_t turn =
      far + std::max(near, multiplying) + (trips + 1) * kTripToCache / 2 + t.rows() * tile_units;
  return divide_up(down * across, target.multiprocessors) * row_turns() *
         (unit_turns() * turn + (is_spread() ? kMeeting : 0));
}

}  // namespace tenon::cuda
