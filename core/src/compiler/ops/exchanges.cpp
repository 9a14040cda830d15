// The ops that exchange tensors between a job's ranks. They have no decomposition, so private
// training never takes them to keep samples apart.
#include "compiler/ops/rules.hpp"

namespace tenon::ops {
namespace {

constexpr Option kEarly{"early", TENON_OPTION_BOOL, "false",
                        "Its readers wait for the next exchange that is not early"};
constexpr Option kBucket{"bucket", TENON_OPTION_INT, "",
                         "Tells apart exchanges of the same inputs"};

Types infer_exchange(Node node) {
  require(bool(node.input(0)), "it takes at least 1 input");
  Types types;
  for (const Value input : node.inputs()) {
    require(input.dtype() != TENON_BF16 && input.dtype() != TENON_U8,
            "it takes f32, i32 and i64, not ", dtype_name(input.dtype()));
    types.push_back(input.type());
  }
  return types;
}

// Of the sum of all ranks' losses.
Value all_sum_gradient(Node /*node*/, const Values& dy, size_t input) {
  return dy[input] ? emit("tenon.all_sum", {dy[input]}) : Value();
}

}  // namespace

void offer_exchanges(const Registrar& registrar) {
  registrar.op({"tenon.all_sum", "Each input's sum over the job's ranks", {kEarly, kBucket}},
               {infer_exchange, all_sum_gradient});
  registrar.op({"tenon.from_first_rank", "Each input as it is on rank 0"}, {infer_exchange});
}

}  // namespace tenon::ops
