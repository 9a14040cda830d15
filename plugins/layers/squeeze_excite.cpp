// Squeeze-and-excitation (Hu et al. 2018), with the names and shapes of torchvision's.
#include "projection.hpp"

namespace tenon::layers {
namespace {

// A 1 x 1 convolution of single pixels.
Value excite(Scope scope, const char* name, Value x, int64_t units) {
  const Scope own = scope.child(name);
  const Shape shape{units, x.dim(1), 1, 1};
  const Value weight = own.parameter("weight", pytorch_uniform(hash(own.key(), 0), shape, shape));
  const Value bias = own.parameter("bias", pytorch_uniform(hash(own.key(), 1), {units}, shape));
  return matmul(x, reshape(weight, {units, -1}), false, true) + bias;
}

Value squeeze_excite(Scope scope, Options options, Value input) {
  require_images(input);
  const Value means = mean(input, {1, 2});
  const Value squeezed =
      excite(scope, "fc1", reshape(means, {input.dim(0), -1}), options.integer("units"));
  const Value hidden = options.string("function") == "relu" ? relu(squeezed) : nn::silu(squeezed);
  const Value logits = excite(scope, "fc2", hidden, input.dim(3));
  const Value gates =
      options.string("gate") == "sigmoid" ? sigmoid(logits) : nn::hardsigmoid(logits);
  return input * reshape(gates, means.shape());
}

}  // namespace

void offer_squeeze_excite(const Registrar& registrar) {
  offer_on_reals(
      registrar,
      {"squeeze_excite",
       "Scales each channel of an image by a gate, which two dense layers make of the means",
       {{"units", TENON_OPTION_INT, nullptr, "Values between the two", 1, kMaxOutputs},
        {"function", TENON_OPTION_TEXT, "\"relu\"", "After the first", 0, 0, "relu|silu"},
        {"gate", TENON_OPTION_TEXT, "\"sigmoid\"", "After the second", 0, 0,
         "sigmoid|hardsigmoid"}}},
      squeeze_excite);
}

}  // namespace tenon::layers
