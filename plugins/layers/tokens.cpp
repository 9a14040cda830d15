// From tokens to sequences, from sequences to vectors, and the padding in between.
#include "projection.hpp"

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

Value tied_head(Scope scope, Options options, Value input) {
  require_vectors_or_sequences(input);
  const Value table = scope.shared(options.string("weight"));
  require(table.rank() == 2 && table.dim(1) == input.dim(-1), "'", options.string("weight"),
          "' is ", table.shape(), ", which does not suit ", describe(input));
  // In training, all that reads the scores or their gradient can then share one aligned copy.
  constexpr int64_t kLargeVocabulary = 4096;
  const int64_t rows = table.dim(0);
  const int64_t more = scope.training() && rows >= kLargeVocabulary ? -rows & 7 : 0;
  const Value scores =
      without_padding(scope, matmul(without_padding(scope, input),
                                    more > 0 ? pad(table, 0, 0, more) : table, false, true));
  return more > 0 ? slice(scores, -1, 0, rows) : scores;
}

Value as_vectors(Value one_step) { return reshape(one_step, {one_step.dim(0), one_step.dim(2)}); }

Value mean_tokens(Scope scope, Options options, Value input) {
  require_sequences(input);
  const int64_t skip = options.has("skip") ? options.integer("skip") : 0;
  require(skip < input.dim(1), "'skip' leaves nothing of ", describe(input));
  const auto rest = [&](Value x) { return skip > 0 ? slice(x, 1, skip, x.dim(1) - skip) : x; };
  if (!is_padded(scope, input)) return as_vectors(mean(rest(input), {1}));
  const Value total = sum(rest(zero_padding(scope, input)), {1});
  const Value count = real_steps(scope, input);
  return as_vectors(total / (skip > 0 ? maximum(count - skip, 1) : count));
}

Value max_tokens(Scope scope, Options, Value input) {
  require_sequences(input);
  const Value lengths = real_lengths(scope, input);
  const Value largest = max(select(nn::length_mask(lengths, input), input, -1e38), {1});
  return as_vectors(select(nn::length_mask(lengths, largest), largest, 0));
}

Value first_token(Scope scope, Options, Value input) {
  require_sequences(input);
  return as_vectors(slice(without_padding(scope, input), 1, 0, 1));
}

Value last_token(Scope scope, Options, Value input) {
  require_sequences(input);
  const Value last = reshape(real_lengths(scope, input) - 1, {input.dim(0), 1, 1});
  const Value steps = iota(scope.graph(), TENON_I32, input.shape(), 1);
  return as_vectors(sum(select(equal(steps, last), without_padding(scope, input), 0), {1}));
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

Value real_lengths(Scope scope, Value sequences) {
  if (is_padded(scope, sequences)) return scope.lengths();
  return constant(scope.graph(), TENON_I32, {sequences.dim(0)}, sequences.dim(1));
}

void offer_tokens(const Registrar& registrar) {
  registrar.layer({"embedding",
                   "A learned vector for each token",
                   {{"dim", TENON_OPTION_INT, nullptr, "Values in each vector", 1, kMaxOutputs},
                    {"rows", TENON_OPTION_INT, "",
                     "Vectors in the table; the data's vocabulary if absent", 1, INT32_MAX}}},
                  embedding);
  offer_on_reals(registrar,
                 {"mean_tokens",
                  "The mean over a sequence's real steps, as a vector",
                  {{"skip", TENON_OPTION_INT, "",
                    "Leave out so many at the start, such as a class token", 0, kMaxOutputs}}},
                 mean_tokens);
  offer_on_reals(registrar,
                 {"max_tokens", "Each channel's largest value over a sequence's real steps"},
                 max_tokens);
  offer_on_reals(registrar, {"first_token", "A sequence's first step, as a vector"}, first_token);
  offer_on_reals(registrar, {"last_token", "A sequence's last real step, as a vector"}, last_token);
  offer_on_reals(
      registrar,
      {"tied_head",
       "A score for each token: the product with an earlier layer's embeddings",
       {{"weight", TENON_OPTION_TEXT, "\"0.weight\"", "That table's name in the weights file"}}},
      tied_head);
}

}  // namespace tenon::layers
