// The recurrent ops as a product and pointwise ops for each step.
#include "compiler/ops/recurrent.hpp"

namespace tenon::ops {
namespace {

// Side by side. One concat of P parts reads its whole result P times, so they are joined in a tree.
Value joined(Values parts) {
  constexpr std::ptrdiff_t kBranches = 4;
  while (parts.size() > 1) {
    Values wider;
    for (auto first = parts.begin(); first != parts.end();) {
      const auto end = first + std::min(kBranches, parts.end() - first);
      wider.push_back(concat({first, end}, 1));
      first = end;
    }
    parts = std::move(wider);
  }
  return parts.front();
}

// A result [N, T, blocks * H], filled a step at a time.
class Series {
 public:
  Series(const Recurrence& r, int64_t blocks) : shape_(r.series(blocks)), steps_(r.steps) {}

  void set(int64_t time, Value step) { steps_[time] = step; }
  Value whole() const { return reshape(joined(steps_), shape_); }

 private:
  Shape shape_;
  Values steps_;
};

// One place in the sequences. Its values are [N, H] or several such blocks side by side.
class Step {
 public:
  // `turn` counts in the order of the forward pass.
  Step(const Recurrence& r, int64_t turn)
      : time(r.reverse ? r.steps - 1 - turn : turn),
        units_(r.units),
        is_real_(less(time, reshape(r.lengths, {r.rows, 1}))) {}

  Value of(Value series) const {
    return reshape(slice(series, 1, time, 1), {series.dim(0), series.dim(2)});
  }
  Values blocks(Value wide) const {
    Values parts;
    for (int64_t start = 0; start < wide.dim(1); start += units_) {
      parts.push_back(slice(wide, 1, start, units_));
    }
    return parts;
  }
  Value if_real(Value then, Value otherwise) const { return select(is_real_, then, otherwise); }
  Value if_real(Value then) const { return select(is_real_, then, 0); }

  int64_t time;

 private:
  int64_t units_;
  Value is_real_;
};

struct Forward {
  Value state;
  Value memory;
  Values saved;
};

// `x` and `u` hold each gate's terms from the input and from the state `h`.
Forward forward(Cell cell, const Values& x, const Values& u, Value h, Value memory) {
  if (cell == Cell::kLstm) {
    const Value i = sigmoid(x[0] + u[0]);
    const Value f = sigmoid(x[1] + u[1]);
    const Value g = tanh(x[2] + u[2]);
    const Value o = sigmoid(x[3] + u[3]);
    const Value c = f * memory + i * g;
    return {o * tanh(c), c, {i, f, g, o, memory}};
  }
  if (cell == Cell::kGru) {
    const Value r = sigmoid(x[0] + u[0]);
    const Value z = sigmoid(x[1] + u[1]);
    const Value n = tanh(x[2] + r * u[2]);
    return {n + z * (h - n), {}, {r, z, n, u[2]}};
  }
  const Value next = cell == Cell::kTanh ? tanh(x[0] + u[0]) : relu(x[0] + u[0]);
  return {next, {}, {next}};
}

struct Backward {
  Values input_side;
  Values hidden_side;
  Value carried;  // what reaches the step before past the weights: an LSTM's dc, a GRU's z * dh
};

Backward backward(Cell cell, const Values& saved, Value previous, Value dh, Value carried) {
  if (cell == Cell::kLstm) {
    const auto [i, f, g, o, memory] = std::tie(saved[0], saved[1], saved[2], saved[3], saved[4]);
    const Value squashed = tanh(f * memory + i * g);
    const Value dc = carried + dh * o * (1 - squashed * squashed);
    const Values gates{dc * g * (i * (1 - i)), dc * memory * (f * (1 - f)), dc * i * (1 - g * g),
                       dh * squashed * (o * (1 - o))};
    return {gates, gates, dc * f};
  }
  if (cell == Cell::kGru) {
    const auto [r, z, n, u] = std::tie(saved[0], saved[1], saved[2], saved[3]);
    const Value dn = dh * (1 - z) * (1 - n * n);
    const Value dr = dn * u * (r * (1 - r));
    const Value dz = dh * (previous - n) * (z * (1 - z));
    return {{dr, dz, dn}, {dr, dz, dn * r}, dh * z};
  }
  const Value h = saved[0];
  const Values gate{cell == Cell::kTanh ? dh * (1 - h * h) : select(less(0, h), dh, 0)};
  return {gate, gate, {}};
}

}  // namespace

Values unroll_recurrent(Node node) {
  const Recurrence r(node);
  const Value bias = node.input(3);
  Series states(r, 1);
  Series previous(r, 1);
  Series saved(r, r.saved);
  Value h = constant(node.graph(), TENON_F32, {r.rows, r.units}, 0);
  Value memory = h;
  for (int64_t turn = 0; turn < r.steps; ++turn) {
    const Step step(r, turn);
    Value u = turn == 0 ? constant(node.graph(), TENON_F32, {r.rows, r.gates * r.units}, 0)
                        : wide_matmul(h, r.weight, false, true);
    if (bias) u = u + bias;
    const Forward next =
        forward(r.cell, step.blocks(step.of(node.input(0))), step.blocks(u), h, memory);
    states.set(step.time, step.if_real(next.state));
    previous.set(step.time, step.if_real(h));
    saved.set(step.time, step.if_real(concat(next.saved, 1)));
    h = step.if_real(next.state, h);
    if (next.memory) memory = step.if_real(next.memory, memory);
  }
  return {states.whole(), h, previous.whole(), saved.whole()};
}

Values unroll_recurrent_gradient(Node node) {
  const Recurrence r(node);
  const IncomingGradients dy(node);
  Series input_side(r, r.gates);
  Series hidden_side(r, r.gates);
  Value dc = constant(node.graph(), TENON_F32, {r.rows, r.units}, 0);
  Value dh = dy.last ? dy.last : dc;
  for (int64_t turn = r.steps; turn-- > 0;) {
    const Step step(r, turn);
    const Backward d = backward(r.cell, step.blocks(step.of(node.input(0))), step.of(node.input(3)),
                                dy.states ? dh + step.of(dy.states) : dh, dc);
    const Value du = step.if_real(concat(d.hidden_side, 1));
    input_side.set(step.time, step.if_real(concat(d.input_side, 1)));
    hidden_side.set(step.time, du);
    const Value through_weights = wide_matmul(du, r.weight, false, false);
    dh = step.if_real(r.cell == Cell::kGru ? through_weights + d.carried : through_weights, dh);
    if (r.cell == Cell::kLstm) dc = step.if_real(d.carried);
  }
  if (r.cell == Cell::kGru) return {input_side.whole(), hidden_side.whole()};
  return {input_side.whole()};
}

}  // namespace tenon::ops
