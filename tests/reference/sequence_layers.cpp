// Layers for sequences, as a plugin's author would write them with nn.hpp.
#include "tenon/nn.hpp"

namespace tenon::test {
namespace {

void require_sequences(Value x) {
  require(x.rank() == 3 && is_real(x.dtype()), "it takes sequences, not ", x.shape());
}

// Rotary positions for [N, H, T, D]: position t turns channels i and i + D/2 by t / 10000^(2i/D).
Value rotated(Value x) {
  const int64_t half = x.dim(-1) / 2;
  std::vector<double> rates(half);
  for (int64_t i = 0; i < half; ++i) rates[i] = std::pow(1e4, -1.0 * i / half);
  const Value angles =
      iota(x.graph(), TENON_F32, {x.dim(-2), 1}) * nn::array(x.graph(), TENON_F32, {half}, rates);
  const Value a = slice(x, -1, 0, half);
  const Value b = slice(x, -1, half, half);
  return concat({a * cos(angles) - b * nn::sin(angles), b * cos(angles) + a * nn::sin(angles)}, -1);
}

Value attention(Scope scope, Options options, Value x) {
  require_sequences(x);
  const Value normed = nn::layer_norm(scope, "norm", x);
  const auto heads = [&](const char* name) {
    const Value projected = nn::linear(scope, name, normed, x.dim(-1), false);
    return transpose(reshape(projected, {x.dim(0), x.dim(1), options.integer("heads"), -1}),
                     {0, 2, 1, 3});
  };
  const Value q = rotated(heads("query"));
  const Value scores = matmul(q, rotated(heads("key")), false, true) / std::sqrt(q.dim(-1));
  const Value weights = nn::masked_softmax(scores, nn::length_mask(scope.lengths(), scores, -1));
  const Value mixed = transpose(matmul(weights, heads("value")), {0, 2, 1, 3});
  return x + nn::linear(scope, "out", reshape(mixed, x.shape()), x.dim(-1));
}

Value class_token(Scope scope, Options options, Value x) {
  require_sequences(x);
  const Value token =
      scope.parameter("weight", nn::truncated_normal(scope.key(), {x.dim(-1)}, 0.02));
  const Value y = concat({broadcast(token, {x.dim(0), 1, x.dim(-1)}), x}, 1);
  return options.flag("states_lengths") ? scope.with_lengths(y, scope.lengths() + 1) : y;
}

Value every_other(Scope scope, Options options, Value x) {
  require_sequences(x);
  const Value y = gather(x, iota(x.graph(), TENON_I32, {(x.dim(1) + 1) / 2}) * 2, 1);
  return options.flag("states_lengths") ? scope.with_lengths(y, (scope.lengths() + 1) / 2) : y;
}

void offer(const Registrar& registrar) {
  const Option heads{"heads", TENON_OPTION_INT, nullptr, "It must divide half the channels", 1, 64};
  const Option states{"states_lengths", TENON_OPTION_BOOL, "false", "Call with_lengths"};
  registrar.layer({"test.attention", "x + self-attention of its layer norm", {heads}}, attention);
  registrar.layer({"test.class_token", "Puts a learned vector first", {states}}, class_token);
  registrar.layer({"test.every_other", "Keeps the even positions", {states}}, every_other);
}

}  // namespace
}  // namespace tenon::test

TENON_PLUGIN("sequence_layers", "1", tenon::test::offer)
