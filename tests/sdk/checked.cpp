// Components for `tenon check` that use lengths, columns, shared weights, metrics and attributes.
#include "tenon/nn.hpp"

namespace tenon::test {
namespace {

// With an `overreach` of 1, the first position of the padding counts as real.
Layer centred(int64_t overreach) {
  return [overreach](Scope scope, Options, Value x) {
    require(x.rank() == 3 && scope.lengths(), "it takes padded sequences");
    return x - mean(select(nn::length_mask(scope.lengths() + overreach, x), x, 0), {1});
  };
}

// It masks the padding only in training.
Value careless_sum(Scope scope, Options, Value x) {
  require(is_real(x.dtype()), "it takes reals");
  if (scope.training()) x = select(nn::length_mask(scope.lengths(), x), x, 0);
  return reshape(sum(x, {1}), {x.dim(0), -1});
}

Value hits(Scope, Options, Value output, Value target) {
  require(target.dtype() == TENON_I32, "it takes classes");
  return cast(equal(argmax(output, {-1}), reshape(target, {-1, 1})), TENON_F32);
}

void offer(const Registrar& registrar) {
  registrar.layer({"test.centred", "Less the mean of its real positions"}, centred(0));
  registrar.layer({"test.overreaching", "The same, with a fault"}, centred(1));
  registrar.layer({"test.careless_sum", "The sum of its positions"}, careless_sum);
  registrar.layer({"test.weighted", "Times a column"}, [](Scope scope, Options, Value x) {
    require(x.rank() == 4, "it takes images");
    return x * scope.column("weights");
  });
  registrar.layer({"test.tied", "Times another layer's weight", {}, "options = {}"},
                  [](Scope scope, Options, Value x) { return x * scope.shared("0.weight"); });
  registrar.metric({"test.hits", "The share of right answers"}, {hits});

  const Op scaled{[](Node node) { return std::vector{node.input(0).type()}; },
                  {},
                  [](Node node) { return Values{node.input(0) * node.attrs().real("factor")}; }};
  constexpr const char* kMisspelt = "inputs = [[6, 5]], options = { factor = 2.0, ofset = 1.0 }";
  const Option factor{"factor", TENON_OPTION_REAL, nullptr, "The factor"};
  registrar.op({"test.declared", "Declares its attribute", {factor}, kMisspelt}, scaled);
  registrar.op({"test.undeclared", "Declares none", {}, kMisspelt}, scaled);
}

}  // namespace
}  // namespace tenon::test

TENON_PLUGIN("checked", "1", tenon::test::offer)
