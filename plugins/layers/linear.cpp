// The dense layer.
#include "initial_weights.hpp"
#include "projection.hpp"

namespace tenon::layers {
namespace {

Value dense(Scope scope, Options options, Value input) {
  require_vectors_or_sequences(input);
  const Shape shape{options.integer("units"), input.dim(-1)};
  const Value weight = initial_weight(scope, options, shape);
  return project(scope, options, input, weight, initial_bias(scope, options, shape, shape[0]));
}

}  // namespace

void offer_linear(const Registrar& registrar) {
  offer_on_reals(
      registrar,
      {"dense", "A fully connected layer, on vectors or on each step of a sequence",
       with_lora({{"units", TENON_OPTION_INT, nullptr, "Values in each output", 1, kMaxOutputs},
                  kBias,
                  kInit})},
      dense);
}

}  // namespace tenon::layers
