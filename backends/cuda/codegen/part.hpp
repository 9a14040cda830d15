// A generated kernel is a row of independent parts, each with blocks of its own.
#pragma once

#include <optional>

#include "codegen/arguments.hpp"
#include "codegen/target.hpp"

namespace tenon::cuda {

// Statements for the block whose number within the part is `block`.
struct Part {
  std::string code;
  int64_t blocks = 0;
  int64_t shared_bytes = 0;
  int64_t resident_blocks = 0;  // that each multiprocessor must hold at once; 0 for any number
  bool is_cooperative = false;  // all its blocks must run at once
  // For a part that has its launch to itself.
  int64_t threads = kThreads;
  int64_t cluster = 1;
  std::string definitions{};  // which precede the kernel
};

// Each block takes `own` of a batch's `rows`, and does all of a part's work for them.
struct Slice {
  int64_t rows;
  int64_t own;

  int64_t blocks() const { return divide_up(rows, own); }
  // A block's share of what all rows have together.
  int64_t of(int64_t total) const { return total / rows * own; }
};

struct Setting {
  Target target;
  tenon_precision precision;
  std::optional<Slice> slice{};   // without one, a part spreads its work as suits it best
  bool data_independent = false;  // as in tenon_task
};

Part loop_part(Node loop, const Setting& setting, Arguments& arguments);
Part scatter_add_part(Node node, const Setting& setting, Arguments& arguments);
Part merge_rows_part(Node node, const Setting& setting, Arguments& arguments);
Part recurrence_part(Node node, const Setting& setting, Arguments& arguments);
// From floats [runs, shares, size] to results [runs, size].
inline Part add_shares_part(const std::string& sums, const std::string& results, int64_t runs,
                            int64_t shares, int64_t size) {
  return {text("add_weight_shares<", size, ", ", shares, ">(block, ", sums, ", ", results, ");\n"),
          runs * divide_up(size, 32), 4 * kThreads};
}

// Rough costs in clock cycles. They only have to rank the ways to run a part.
constexpr int64_t kTripToCache = 500;
int64_t loop_cycles(Node loop, const Setting& setting);
int64_t merge_rows_cycles(Node node, const Setting& setting);

}  // namespace tenon::cuda
