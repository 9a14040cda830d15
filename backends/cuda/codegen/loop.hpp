// A "tenon.loop" node, and what follows from its instructions.
#pragma once

#include "tenon/backend.hpp"

namespace tenon::cuda {

class Loop {
 public:
  explicit Loop(Node node);

  Node node() const { return node_; }
  int32_t size() const { return static_cast<int32_t>(body_->instruction_count); }
  const tenon_instruction& operator[](int32_t i) const { return *body_->instructions[i]; }

  int32_t rank() const { return body_->rank; }
  int64_t dim(int32_t axis) const { return body_->dims[axis]; }
  int64_t last_dim() const { return dim(rank() - 1); }
  bool is_reduced(int32_t axis) const { return (body_->reduced_axes >> axis & 1U) != 0; }
  bool reduces() const { return body_->reduced_axes != 0; }
  int64_t outer_points() const { return points(false); }
  int64_t inner_points() const { return points(true); }

  bool is_reduction(int32_t i) const;
  bool is_secure(int32_t i) const {
    return (*this)[i].opcode >= TENON_LOOP_SECURE_BITS &&
           (*this)[i].opcode <= TENON_LOOP_SECURE_DISCRETE;
  }
  // Whether any instruction is.
  bool is_secure() const;
  bool is_store(int32_t i) const { return (*this)[i].opcode == TENON_LOOP_STORE; }
  bool is_inner(int32_t i) const { return inner_[i]; }
  // The longest chain of reductions that leads to the instruction's result.
  int32_t level(int32_t i) const { return levels_[i]; }
  // How often the reduced axes are gone through.
  int32_t passes() const;
  // What the instruction loads, gathers or stores; else empty.
  Value memory(int32_t i) const;
  // Whether its position, less the offset, is the point's own row-major place.
  bool is_run(int32_t i) const;
  bool is_dense(int32_t i) const { return is_run(i) && (*this)[i].offset == 0; }

 private:
  int64_t points(bool reduced) const;

  Node node_;
  const tenon_loop* body_;
  std::vector<bool> inner_;
  std::vector<int32_t> levels_;
};

// The narrowest type that can hold every position in these nodes' memory and loops.
const char* index_type(const std::vector<Node>& nodes);

}  // namespace tenon::cuda
