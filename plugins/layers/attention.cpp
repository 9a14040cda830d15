// Self-attention with several heads, and rotary positions.
#include "projection.hpp"

namespace tenon::layers {
namespace {

constexpr const char* kAttentionExamples = R"(
  options = { heads = 3 }
  options = { heads = 2, causal = true, fused = true, dropout = 0.1 }
  options = { heads = 4, kv_heads = 2, head_dim = 6, rotary_base = 100.0, lora_rank = 2 }
)";

// Llama 3 divides the low frequencies by a factor, keeps the high ones, and blends those between.
Value slow_down(Value frequencies, const std::vector<double>& scaling) {
  require(scaling.size() == 4 && scaling[1] < scaling[2],
          "'rotary_scaling' must be [factor, low, high, original length], with low below high");
  const Value turns = frequencies * (scaling[3] / (2 * std::numbers::pi));
  const Value kept = minimum(maximum((turns - scaling[1]) / (scaling[2] - scaling[1]), 0), 1);
  return frequencies * (kept + (1 - kept) / scaling[0]);
}

// Su et al. 2021. In x [N, T, H, D], channels i and i + D/2 turn together by t / base^(2i/D).
Value rotate(Options options, Value x) {
  const int64_t half = x.dim(3) / 2;
  require(2 * half == x.dim(3), "rotary positions need an even 'head_dim', not ", x.dim(3));
  const double decay = -std::log(options.real("rotary_base")) / static_cast<double>(half);
  Value frequencies = exp(iota(x.graph(), TENON_F32, {half}) * decay);
  if (options.has("rotary_scaling")) {
    frequencies = slow_down(frequencies, options.reals("rotary_scaling"));
  }
  const Value angles = iota(x.graph(), TENON_F32, {x.dim(1), 1, 1}) * frequencies;
  const Value cosine = cos(angles);
  const Value sine = nn::sin(angles);
  const Value first = slice(x, 3, 0, half);
  const Value second = slice(x, 3, half, half);
  return concat({first * cosine - second * sine, second * cosine + first * sine}, 3);
}

// Queries [N, T, heads, D], and keys and values [N, T, kv_heads, D].
Values project_heads(Scope scope, Options options, Value input) {
  const int64_t heads = options.integer("heads");
  const int64_t shared = options.has("kv_heads") ? options.integer("kv_heads") : heads;
  require(heads % shared == 0, "'kv_heads' is ", shared, ", which does not divide the ", heads,
          " heads");
  require(options.has("head_dim") || input.dim(2) % heads == 0, "'heads' is ", heads,
          ", which does not divide the channels of ", describe(input), "; or set 'head_dim'");
  const int64_t dim = options.has("head_dim") ? options.integer("head_dim") : input.dim(2) / heads;
  const bool has_bias = options.flag(options.has("qkv_bias") ? "qkv_bias" : "bias");
  const Value fused = options.flag("fused") ? project(scope, options, "qkv", input,
                                                      (heads + 2 * shared) * dim, has_bias)
                                            : Value();
  Values parts;
  int64_t first = 0;
  for (const auto& [name, count] :
       {std::pair("query", heads), std::pair("key", shared), std::pair("value", shared)}) {
    const Value part = fused ? slice(fused, 2, first, count * dim)
                             : project(scope, options, name, input, count * dim, has_bias);
    parts.push_back(reshape(part, {input.dim(0), input.dim(1), count, dim}));
    first += count * dim;
  }
  return parts;
}

Value attention(Scope scope, Options options, Value input) {
  require_sequences(input);
  require(options.real("dropout") < 1, "a 'dropout' of 1 would drop everything");
  require(options.has("rotary_base") || !options.has("rotary_scaling"),
          "'rotary_scaling' needs 'rotary_base'");
  Values operands = project_heads(scope, options, without_padding(scope, input));
  if (options.has("rotary_base")) {
    for (const int i : {0, 1}) operands[i] = rotate(options, operands[i]);
  }
  operands.push_back(real_lengths(scope, input));
  const double dropout = scope.training() ? options.real("dropout") : 0;
  if (dropout > 0) operands.push_back(scope.sample_keys());
  const double scale = 1 / std::sqrt(static_cast<double>(operands[0].dim(3)));
  const Value heads =
      emit("tenon.attention", operands,
           {{"scale", scale}, {"causal", options.flag("causal")}, {"dropout", dropout}});
  return project(scope, options, "output", reshape(heads, {input.dim(0), input.dim(1), -1}),
                 input.dim(2), options.flag("bias"));
}

}  // namespace

void offer_attention(const Registrar& registrar) {
  constexpr double kMostHeads = 4096;
  offer_on_reals(
      registrar,
      {"attention", "Self-attention with several heads, over a sequence's real steps",
       with_lora(
           {{"heads", TENON_OPTION_INT, nullptr, "Heads of queries", 1, kMostHeads},
            {"kv_heads", TENON_OPTION_INT, "", "Heads of keys and values; as many if absent", 1,
             kMostHeads},
            {"head_dim", TENON_OPTION_INT, "", "Values in a head; channels over heads if absent", 1,
             4096},
            {"causal", TENON_OPTION_BOOL, "false", "A step sees no later step"},
            {"dropout", TENON_OPTION_REAL, "0.0", "Of the attention weights", 0, 1},
            kBias,
            {"qkv_bias", TENON_OPTION_BOOL, "", "In place of `bias` for queries, keys and values"},
            {"fused", TENON_OPTION_BOOL, "false", "One weight gives queries, keys and values"},
            {"rotary_base", TENON_OPTION_REAL, "", "Use rotary positions of this base, as 10000", 1,
             1e12},
            {"rotary_scaling", TENON_OPTION_REALS, "",
             "Llama 3's [factor, low, high, original length]", 1e-6, 1e9}}),
       kAttentionExamples},
      attention);
}

}  // namespace tenon::layers
