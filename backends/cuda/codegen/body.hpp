// Writes a loop's instructions as CUDA C++, for `width` neighbouring points of its last axis.
#pragma once

#include "codegen/arguments.hpp"
#include "codegen/loop.hpp"

namespace tenon::cuda {

// An expression for each of the points, or a single one if it is the same for all.
using Lanes = std::vector<std::string>;

inline const std::string& lane(const Lanes& lanes, int64_t i) {
  return lanes[lanes.size() == 1 ? 0 : i];
}

// The code around it names the first point by `outer` and `inner`: its row-major places among the
// axes that are kept and those that are reduced.
class Body {
 public:
  Body(const Loop& loop, int64_t width, Arguments& arguments, std::string& code);

  // Writes whatever the result still lacks.
  const Lanes& value(int32_t i);
  bool varies(int32_t i) const;
  // For a result that the code around it computes.
  void bind(int32_t i, Lanes lanes) { values_[i] = std::move(lanes); }
  void forget_inner_values();
  // From now on erf, exp and tanh are only a little more exact than bf16, and much quicker.
  void allow_rough_functions() { is_rough_ = true; }
  // Asks the cache for what the inner loads will read at `inner`.
  void announce_inner_loads();
  // Writes the inner or the outer stores, after all that they read, since they may work in place.
  void store(bool inner, const std::string& condition);

 private:
  std::string position(const tenon_instruction& step) const;
  bool is_packed(const tenon_instruction& step) const;
  int64_t lane_stride(const tenon_instruction& step) const;
  Lanes read(int32_t i);
  Lanes draw(int32_t i);
  Lanes compute(int32_t i);

  const Loop& loop_;
  int64_t width_;
  Arguments& arguments_;
  std::string& code_;
  std::vector<Lanes> values_;
  std::vector<bool> varies_;
  bool is_rough_ = false;
};

// The lanes of a Pack.
Lanes unpacked(const std::string& pack, int64_t width);

}  // namespace tenon::cuda
