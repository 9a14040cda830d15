// A gated dense layer, silu(x G') * (x U'). It only emits ops, so Tenon derives its gradient, its
// kernels on every backend, and each sample's gradient norm for private training.
#include <cmath>
#include <tenon/plugin.hpp>

using namespace tenon;

namespace {

Value swiglu(Scope scope, Options options, Value input) {
  require(input.rank() == 2 && is_real(input.dtype()), "it takes rows of reals, not ",
          dtype_name(input.dtype()), " ", input.shape(), "; put a 'flatten' layer before it");
  const Shape shape{options.integer("units"), input.dim(1)};
  const auto project = [&](const char* name, int stream) {
    const Value draws = random_uniform(hash(scope.key(), stream), shape);
    const Value weight = scope.parameter(name, (2 * draws - 1) / std::sqrt(shape[1]));
    return matmul(input, weight, false, true);
  };
  const Value gate = project("gate.weight", 0);
  return gate * sigmoid(gate) * project("up.weight", 1);
}

void offer(const Registrar& registrar) {
  const Option units{"units", TENON_OPTION_INT, nullptr, "Outputs for each row", 1, 1 << 24};
  registrar.layer({"example.swiglu", "A dense layer gated by another", {units}}, swiglu);
}

}  // namespace

TENON_PLUGIN("swiglu", "1.0", offer)
