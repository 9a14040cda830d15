// From tokens to sequences, from sequences to vectors, and the padding in between.
#include "layers.hpp"

namespace tenon::layers {
namespace {

Value embedding(Scope scope, Options options, Value tokens) {
  require(tokens.dtype() == TENON_I32 && tokens.rank() == 2, "it needs tokens, but gets ",
          describe(tokens), "; make it the first layer, and use text data");
  const int64_t vocabulary = scope.vocabulary();
  const int64_t rows = options.has("rows") ? options.integer("rows") : vocabulary;
  require(rows > 0, "the data does not say how many different tokens it has; set 'rows'");
  require(rows >= vocabulary, "'rows' is ", rows, ", but the data has ", vocabulary,
          " different tokens; leave 'rows' out, or make it at least that");
  const Value initial = random_normal(scope.key(), {rows, options.integer("dim")});
  return gather(scope.parameter("weight", initial), tokens);
}

Value mean_tokens(Scope scope, Options, Value input) {
  require_sequences(input);
  const Value average = is_padded(scope, input)
                            ? sum(zero_padding(scope, input), {1}) / real_steps(scope, input)
                            : mean(input, {1});
  return reshape(average, {input.dim(0), input.dim(2)});
}

}  // namespace

bool is_padded(Scope scope, Value batch) { return batch.rank() == 3 && scope.lengths(); }

Value zero_padding(Scope scope, Value x) {
  return select(nn::length_mask(scope.lengths(), x), x, 0);
}

Value real_steps(Scope scope, Value x) {
  Shape shape(x.rank(), 1);
  shape[0] = x.dim(0);
  return cast(maximum(reshape(scope.lengths(), shape), 1), TENON_F32);
}

void offer_tokens(const Registrar& registrar) {
  registrar.layer({"embedding",
                   "A learned vector for each token",
                   {{"dim", TENON_OPTION_INT, nullptr, "Values in each vector", 1, kMaxOutputs},
                    {"rows", TENON_OPTION_INT, "",
                     "Vectors in the table; the data's vocabulary if absent", 1, INT32_MAX}}},
                  embedding);
  offer_on_reals(registrar, {"mean_tokens", "The mean over a sequence's real steps, as a vector"},
                 mean_tokens);
}

}  // namespace tenon::layers
