// Which products run as device_code/gemm.cuh, and in what tiles.
#pragma once

#include "codegen/factors.hpp"

namespace tenon::cuda {

bool is_gemm(Node node, const Target& target);

// The first of an operand's columns that the product reads, and their number.
Shape columns_read(Node node, Value operand);

// It follows from the shapes alone.
struct GemmPlan {
  static constexpr int64_t kRows = 128;

  GemmPlan(Node node, const Target& target);

  // Whether the sums are rounded and passed on to an epilogue, and not stored as they are.
  bool passes_on() const { return has_narrow_result && splits == 1; }
  // Whether one tile serves as both operands.
  bool is_gram() const { return on_hopper() && has_equal_operands && product.n <= width; }
  bool on_hopper() const { return target.has_warpgroups(); }
  int64_t step() const { return on_hopper() ? 64 : 32; }  // of the depth
  int64_t threads() const;
  int64_t resident_blocks() const { return on_hopper() || width == 256 ? 1 : 2; }
  // An instruction must fit in the registers that a thread starts with.
  int64_t instruction_width() const { return passes_on() && width == 256 ? 128 : width; }
  int64_t stages() const;
  int64_t shared_bytes() const;
  int64_t blocks() const;
  // The rows in memory that one copy takes of the first operand, and of the second.
  int64_t box_rows_a() const;
  int64_t box_rows_b() const;

  Product product;
  bool has_patches;  // of images, as the second operand of a convolution's weight gradient
  bool turns_a;
  bool turns_b;
  bool has_narrow_result;
  bool has_equal_operands;
  std::string skips;  // the node's attribute, or empty
  int64_t group;
  Target target;

  int64_t width = 0;    // a tile's columns
  int64_t cluster = 1;  // blocks that share those
  int64_t splits = 1;   // of the depth, whose sums a second launch adds up

 private:
  int64_t jobs() const;  // of a whole cluster each
  int64_t stage_bytes() const;
  int64_t other_bytes() const;
  double job_cycles() const;
  double cycles() const;
};

}  // namespace tenon::cuda
