// What the two recurrent ops and their decompositions share.
#pragma once

#include "compiler/ops/rules.hpp"

namespace tenon::ops {

enum class Cell : uint8_t { kLstm, kGru, kTanh, kRelu };

// The first three inputs of both ops, checked, and their attributes.
struct Recurrence {
  explicit Recurrence(Node node);

  // The shape [N, T, blocks * H].
  Shape series(int64_t blocks) const { return {rows, steps, blocks * units}; }

  Value weight;
  Value lengths;
  Cell cell;
  bool reverse;
  int64_t rows;
  int64_t steps;
  int64_t units;
  int64_t gates;
  int64_t saved;  // blocks of H values that each step keeps for the gradient
};

// The gradients that tenon.recurrent_gradient is given. One may be empty.
struct IncomingGradients {
  explicit IncomingGradients(Node node);

  Value states;
  Value last;
};

Values unroll_recurrent(Node node);
Values unroll_recurrent_gradient(Node node);

}  // namespace tenon::ops
