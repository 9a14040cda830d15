// The other parts of a transformer's block: the feed-forward network and the layer scale.
#include "projection.hpp"

namespace tenon::layers {
namespace {

// GELU is x p(x). Its slope is computed here too, so that the backward pass needs that alone.
Value gelu_with_slope(Value x, bool by_tanh) {
  constexpr double kPeak = std::numbers::inv_sqrtpi / std::numbers::sqrt2;
  const Value odd = by_tanh ? tanh_for_gelu(x) : erf(x * (1 / std::numbers::sqrt2));
  const Value density = by_tanh ? (1 - odd * odd) * (x * x * (3 * kGeluCubic * kPeak) + kPeak)
                                : exp(x * x * -0.5) * kPeak;
  const Value chance = odd * 0.5 + 0.5;
  return emit("tenon.with_slope", {x * chance, x, chance + x * density});
}

Value activate(const std::string& function, Value x) {
  if (function == "relu") return relu(x);
  if (function == "silu") return nn::silu(x);
  return gelu_with_slope(x, function == "gelu_tanh");
}

Value feed_forward(Scope scope, Options options, Value input) {
  require_vectors_or_sequences(input);
  const bool has_bias = options.flag("bias");
  const std::string function = options.string("function");
  const auto widen = [&](const char* name) {
    return project(scope, options, name, without_padding(scope, input), options.integer("units"),
                   has_bias);
  };
  const Value gate = options.flag("gated") ? activate(function, widen("gate")) : Value();
  const Value hidden = gate ? gate * widen("up") : activate(function, widen("up"));
  return project(scope, options, "down", without_padding(scope, hidden), input.dim(-1), has_bias);
}

Value layer_scale(Scope scope, Options options, Value input) {
  const Value initial =
      constant(scope.graph(), TENON_F32, {input.dim(-1)}, options.real("initial"));
  return input * scope.parameter("weight", initial);
}

}  // namespace

void offer_feed_forward(const Registrar& registrar) {
  offer_on_reals(
      registrar,
      {"feed_forward", "down(function(up(x))) or, if gated, down(function(gate(x)) * up(x))",
       with_lora({{"units", TENON_OPTION_INT, nullptr, "Values in between", 1, kMaxOutputs},
                  {"function", TENON_OPTION_TEXT, "\"gelu\"", "The activation", 0, 0,
                   "gelu|gelu_tanh|relu|silu"},
                  {"gated", TENON_OPTION_BOOL, "false", "As in SwiGLU and GEGLU"},
                  kBias})},
      feed_forward);
  offer_on_reals(registrar,
                 {"layer_scale",
                  "Multiplies each channel by a learned number",
                  {{"initial", TENON_OPTION_REAL, "1.0", "What those numbers start as"}}},
                 layer_scale);
}

}  // namespace tenon::layers
