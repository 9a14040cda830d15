// Pointwise nonlinearities, and dropout.
#include "layers.hpp"

namespace tenon::layers {
namespace {

Layer without_options(Value (*function)(Value)) {
  return [function](Scope, Options, Value x) { return function(x); };
}

Value leaky_relu(Scope, Options options, Value x) {
  return select(less(0, x), x, x * options.real("slope"));
}

Value elu(Scope, Options options, Value x) { return nn::elu(x, options.real("alpha")); }

Layer dropping(Value (*drop)(Value, Value, double)) {
  return [drop](Scope scope, Options options, Value x) {
    const double rate = options.real("rate");
    require(rate < 1, "a 'rate' of 1 would drop every value; use a smaller one");
    return scope.training() && rate > 0 ? drop(scope.sample_keys(), x, rate) : x;
  };
}

Value gelu_tanh(Value x) { return x * (tanh_for_gelu(x) * 0.5 + 0.5); }

}  // namespace

Value tanh_for_gelu(Value x) {
  const double factor = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  return tanh(x * (x * x * (kGeluCubic * factor) + factor));
}

void offer_activations(const Registrar& registrar) {
  offer_on_reals(registrar, {"relu", "max(x, 0)"}, without_options(relu));
  offer_on_reals(registrar,
                 {"leaky_relu",
                  "x above zero, slope * x below",
                  {{"slope", TENON_OPTION_REAL, "0.01", "The slope below zero"}}},
                 leaky_relu);
  offer_on_reals(registrar, {"gelu", "x times the normal distribution function of x"},
                 without_options(nn::gelu));
  offer_on_reals(registrar, {"gelu_tanh", "GELU's approximation by tanh, as in GPT-2"},
                 without_options(gelu_tanh));
  offer_on_reals(registrar, {"silu", "x * sigmoid(x)"}, without_options(nn::silu));
  offer_on_reals(registrar, {"relu6", "x, kept between 0 and 6"}, without_options(nn::relu6));
  offer_on_reals(registrar, {"hardsigmoid", "relu6(x + 3) / 6"}, without_options(nn::hardsigmoid));
  offer_on_reals(registrar, {"hardswish", "x * hardsigmoid(x)"}, without_options(nn::hardswish));
  offer_on_reals(registrar, {"softplus", "log(1 + exp(x))"}, without_options(nn::softplus));
  offer_on_reals(registrar, {"mish", "x * tanh(softplus(x))"}, without_options(nn::mish));
  offer_on_reals(registrar,
                 {"elu",
                  "x above zero, alpha * (exp(x) - 1) below",
                  {{"alpha", TENON_OPTION_REAL, "1.0", "How far below zero it levels off"}}},
                 elu);
  offer_on_reals(
      registrar,
      {"scale", "x times a constant", {{"factor", TENON_OPTION_REAL, nullptr, "The constant"}}},
      [](Scope, Options options, Value x) { return x * options.real("factor"); });
  offer_on_reals(registrar, {"tanh", "The hyperbolic tangent"}, without_options(tanh));
  offer_on_reals(registrar, {"sigmoid", "1 / (1 + exp(-x))"}, without_options(sigmoid));
  offer_on_reals(registrar,
                 {"dropout",
                  "In training, zeroes values at random and scales up the rest",
                  {{"rate", TENON_OPTION_REAL, "0.5", "The chance that a value is zeroed", 0, 1}}},
                 dropping(nn::dropout));
  offer_on_reals(
      registrar,
      {"stochastic_depth",
       "As dropout, but of whole samples. It ends a residual's layers",
       {{"rate", TENON_OPTION_REAL, nullptr, "The chance that a sample is zeroed", 0, 1}}},
      dropping(nn::drop_samples));
}

}  // namespace tenon::layers
