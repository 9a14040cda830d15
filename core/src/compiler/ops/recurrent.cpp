// One direction of one recurrent layer. The products that do not depend on the step before, the
// input's projection and every weight's gradient, stay outside as ordinary ops.
#include "compiler/ops/recurrent.hpp"

namespace tenon::ops {
namespace {

constexpr Option kCell{"cell", TENON_OPTION_TEXT, nullptr, "lstm, gru, tanh or relu"};
constexpr Option kReverse{"reverse", TENON_OPTION_BOOL, "false",
                          "Go from the last real step to the first"};

constexpr size_t kWeight = 1;
constexpr size_t kFirstGradient = 4;
constexpr uint64_t kForwardSampleInputs = 0b0101;
constexpr uint64_t kGradientSampleInputs = 0b111101;

struct CellKind {
  const char* name;
  Cell cell;
  int64_t gates;
  int64_t saved;
};
constexpr CellKind kCells[] = {{"lstm", Cell::kLstm, 4, 5},
                               {"gru", Cell::kGru, 3, 4},
                               {"tanh", Cell::kTanh, 1, 1},
                               {"relu", Cell::kRelu, 1, 1}};

const CellKind& read_cell(Node node) {
  const std::string name = node.attrs().string("cell");
  const auto* found = std::ranges::find(kCells, name, &CellKind::name);
  require(found != std::end(kCells), "'cell' must be lstm, gru, tanh or relu, not '", name, "'");
  return *found;
}

void require_inputs_or_one_more(Node node, size_t least) {
  const size_t given = node.inputs().size();
  require(given == least || given == least + 1, "it takes ", least, " or ", least + 1,
          " inputs, not ", given);
}

Types infer_recurrent(Node node) {
  require_inputs_or_one_more(node, 3);
  const Recurrence r(node);
  require_type("the projected inputs", node.input(0), TENON_F32, r.series(r.gates));
  if (node.input(3)) require_type("the bias", node.input(3), TENON_F32, {r.gates * r.units});
  const tenon_type states = make_type(TENON_F32, r.series(1));
  return {states, make_type(TENON_F32, {r.rows, r.units}), states,
          make_type(TENON_F32, r.series(r.saved))};
}

Types infer_recurrent_gradient(Node node) {
  require_inputs_or_one_more(node, kFirstGradient + 1);
  const Recurrence r(node);
  require_type("the saved values", node.input(0), TENON_F32, r.series(r.saved));
  require_type("the previous states", node.input(3), TENON_F32, r.series(1));
  const IncomingGradients dy(node);
  if (dy.states) require_type("the states' gradient", dy.states, TENON_F32, r.series(1));
  if (dy.last) require_type("the last state's gradient", dy.last, TENON_F32, {r.rows, r.units});
  return Types(r.cell == Cell::kGru ? 2 : 1, make_type(TENON_F32, r.series(r.gates)));
}

Value as_rows(Value series) {
  return reshape(series, {series.dim(0) * series.dim(1), series.dim(2)});
}

// The graph keeps one node for equal emissions, so all inputs share one backward recurrence.
Value recurrent_gradient(Node node, const Values& dy, size_t input) {
  if (!dy[0] && !dy[1]) return {};
  const Value previous = node.output(2);
  Values operands{node.output(3), node.input(1), node.input(2), previous};
  if (dy[0]) operands.push_back(dy[0]);
  if (dy[1]) operands.push_back(dy[1]);
  const Values gates =
      node.graph().emit_with("tenon.recurrent_gradient", operands, node.attrs()).outputs();
  if (input == 0) return gates.front();
  const Value hidden_side = as_rows(gates.back());
  if (input == kWeight) return matmul(hidden_side, as_rows(previous), true, false);
  return reshape(sum(hidden_side, {0}), node.input(input).shape());
}

}  // namespace

Recurrence::Recurrence(Node node) : weight(node.input(kWeight)), lengths(node.input(2)) {
  require_rank("the first input", node.input(0).shape(), 3);
  require_rank("the weights", weight.shape(), 2);
  const CellKind& kind = read_cell(node);
  cell = kind.cell;
  reverse = node.attrs().flag("reverse");
  rows = node.input(0).dim(0);
  steps = node.input(0).dim(1);
  units = weight.dim(1);
  gates = kind.gates;
  saved = kind.saved;
  require_type("the weights", weight, TENON_F32, {gates * units, units});
  require_type("the lengths", lengths, TENON_I32, {rows});
}

IncomingGradients::IncomingGradients(Node node)
    : states(node.input(kFirstGradient)), last(node.input(kFirstGradient + 1)) {
  if (!last && states.rank() == 2) std::swap(states, last);
}

void offer_recurrent(const Registrar& registrar) {
  registrar.op({"tenon.recurrent",
                "The states of an LSTM, a GRU or a plain recurrent layer",
                {kCell, kReverse}},
               {infer_recurrent, recurrent_gradient, unroll_recurrent, 0, kForwardSampleInputs});
  registrar.op(
      {"tenon.recurrent_gradient", "A recurrent layer's gradient for its gates", {kCell, kReverse}},
      {infer_recurrent_gradient, {}, unroll_recurrent_gradient, 0, kGradientSampleInputs});
}

}  // namespace tenon::ops
