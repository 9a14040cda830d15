// Matrix products.
#include "compiler/ops/rules.hpp"

namespace tenon::ops {
namespace {

constexpr Option kTransposeA{"transpose_a", TENON_OPTION_BOOL, "false",
                             "Swap the first input's last two axes"};
constexpr Option kTransposeB{"transpose_b", TENON_OPTION_BOOL, "false",
                             "Swap the second input's last two axes"};

Types infer_matmul(Node node) {
  require_factors(node);
  const Value a = node.input(0);
  const Value b = node.input(1);
  require(a.rank() == b.rank() && (a.rank() == 2 || (a.rank() == 3 && a.dim(0) == b.dim(0))),
          "it needs two matrices, or two equally long batches of them, not ", a.shape(), " and ",
          b.shape());
  const bool turn_a = node.attrs().flag("transpose_a");
  const bool turn_b = node.attrs().flag("transpose_b");
  require(a.dim(turn_a ? -2 : -1) == b.dim(turn_b ? -1 : -2), "the inner lengths of ", a.shape(),
          turn_a ? " transposed" : "", " and ", b.shape(), turn_b ? " transposed" : "", " differ");
  Shape shape{a.dim(turn_a ? -1 : -2), b.dim(turn_b ? -2 : -1)};
  if (a.rank() == 3) shape.insert(shape.begin(), a.dim(0));
  return {make_type(a.dtype(), shape)};
}

Value matmul_gradient(Node node, const Values& dy, size_t input) {
  const Value a = node.input(0);
  const Value b = node.input(1);
  const bool turn_a = node.attrs().flag("transpose_a");
  const bool turn_b = node.attrs().flag("transpose_b");
  if (input == 0) return turn_a ? matmul(b, dy[0], turn_b, true) : matmul(dy[0], b, false, !turn_b);
  return turn_b ? matmul(dy[0], a, true, turn_a) : matmul(a, dy[0], !turn_a, false);
}

}  // namespace

Value wide_matmul(Value a, Value b, bool transpose_a, bool transpose_b) {
  return emit("tenon.matmul", {a, b},
              {{"transpose_a", transpose_a}, {"transpose_b", transpose_b}, {"wide", true}});
}

void offer_products(const Registrar& registrar) {
  registrar.op({"tenon.matmul",
                "The product of two matrices, or of two batches of them",
                {kTransposeA, kTransposeB, kWide}},
               {infer_matmul, matmul_gradient, {}, TENON_OP_TAKES_BF16});
}

}  // namespace tenon::ops
