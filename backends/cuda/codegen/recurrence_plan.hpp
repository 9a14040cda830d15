// How device_code/recurrence.cuh deals a recurrent op's rows and units out to blocks.
#pragma once

#include "codegen/tiling.hpp"

namespace tenon::cuda {

// Whether a step's product is so large that cuBLAS is faster, with a launch for each step's gates.
bool has_large_steps(Node node);
// Private rows need the same bits in every slot, which cuBLAS does not promise.
inline bool goes_stepwise(Node node, bool data_independent) {
  return has_large_steps(node) && !data_independent;
}

// It follows from the shapes alone, so a row has the same bits in any slot.
struct RecurrencePlan {
  RecurrencePlan(Node node, tenon_precision precision, const Target& target);

  // Whether blocks share rows. They then wait for each other, in a cooperative launch.
  bool is_spread() const { return across > 1; }
  int64_t depth() const { return is_forward ? units : gates * units; }
  int64_t row_turns() const { return divide_up(rows, down * tiling.rows()); }
  // In floats, of the weights that a block keeps in shared memory; 0 if it keeps none.
  int64_t kept_pitch() const;
  int64_t shared_bytes() const;

  bool is_forward;
  bool is_strict;
  int64_t rows;
  int64_t units;
  int64_t gates;

  Tiling tiling{};  // of a tile's product
  int64_t tile_units = 0;
  int64_t down = 1;    // blocks with different rows
  int64_t across = 1;  // blocks with the same rows
  bool keeps_weights = false;

 private:
  int64_t unit_turns() const { return divide_up(units, across * tile_units); }
  std::vector<RecurrencePlan> spread_plans(const Target& target) const;
  bool fit_tiling(int64_t tile_rows, int64_t warps_m, int64_t warps_n, const Target& target);
  int64_t step_cycles(const Target& target) const;
};

}  // namespace tenon::cuda
