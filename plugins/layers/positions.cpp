// Learned positions, the class token, and padding.
#include "interpolation.hpp"
#include "layers.hpp"

namespace tenon::layers {
namespace {

constexpr double kInitialDeviation = 0.02;
constexpr const char* kPositionsExamples = R"(
  options = { offset = 0 }
  options = { rows = 9, offset = 2, segments = 2 }
  options = { rows = 10, interpolate = true }
)";

int64_t side_of_grid(int64_t steps) {
  const int64_t side = std::llround(std::sqrt(steps - 1));
  require(side > 0 && side * side + 1 == steps,
          "'interpolate' needs a class token and a square of ", "patches, which ", steps,
          " positions are not");
  return side;
}

// The class token keeps its position, and the patches' grid is scaled.
Value interpolated(Value table, int64_t steps) {
  const int64_t from = side_of_grid(table.dim(0));
  const int64_t to = side_of_grid(steps);
  if (from == to) return table;
  const Value one_axis = pytorch_bicubic_weights(table.graph(), from, to);
  const Value both = reshape(one_axis, {to, 1, from, 1}) * reshape(one_axis, {1, to, 1, from});
  const Value of_patches = pad(reshape(both, {to * to, from * from}), 1, 1, 0);
  const Value of_token = equal(iota(table.graph(), TENON_F32, {1, table.dim(0)}, 1), 0);
  return matmul(concat({cast(of_token, TENON_F32), of_patches}, 0), table);
}

Value positions(Scope scope, Options options, Value input) {
  require_sequences(input);
  const int64_t steps = input.dim(1);
  const int64_t offset = options.integer("offset");
  const auto declare = [&](const char* name, int stream, int64_t rows) {
    return scope.parameter(
        name, nn::normal(hash(scope.key(), stream), {rows, input.dim(2)}, kInitialDeviation));
  };
  const Value table =
      declare("weight", 0, options.has("rows") ? options.integer("rows") : offset + steps);
  const bool interpolates = options.flag("interpolate");
  require(!interpolates || offset == 0, "give 'interpolate' or 'offset', not both");
  require(interpolates || offset + steps <= table.dim(0), "it has ", table.dim(0) - offset,
          " positions, but gets ", describe(input), "; lower 'length' under [data]");
  if (options.has("segments")) {
    input = input + slice(declare("segments", 1, options.integer("segments")), 0, 0, 1);
  }
  return input + (interpolates ? interpolated(table, steps) : slice(table, 0, offset, steps));
}

Value class_token(Scope scope, Options, Value input) {
  require_sequences(input);
  const Value token =
      scope.parameter("weight", nn::normal(scope.key(), {input.dim(2)}, kInitialDeviation));
  return concat({broadcast(token, {input.dim(0), 1, input.dim(2)}), input}, 1);
}

Value pad_tokens(Scope scope, Options options, Value input) {
  require_sequences(input);
  const int64_t multiple = options.integer("multiple");
  const int64_t more = (multiple - input.dim(1) % multiple) % multiple;
  return more == 0 ? input : scope.with_lengths(pad(input, 1, 0, more), real_lengths(scope, input));
}

}  // namespace

void offer_positions(const Registrar& registrar) {
  offer_on_reals(registrar,
                 {"positions",
                  "Adds a learned vector for each step of a sequence",
                  {{"rows", TENON_OPTION_INT, "",
                    "Vectors in the table; as many as are used if absent", 1, kMaxOutputs},
                   {"offset", TENON_OPTION_INT, "0", "The first step's row", 0, kMaxOutputs},
                   {"segments", TENON_OPTION_INT, "",
                    "Also add the first of so many segment vectors, as BERT does", 1, kMaxOutputs},
                   {"interpolate", TENON_OPTION_BOOL, "false",
                    "The rows are a class token and a square of patches, scaled to the input's"}},
                  kPositionsExamples},
                 positions);
  offer_on_reals(registrar, {"class_token", "Puts a learned step in front of a sequence"},
                 class_token);
  offer_on_reals(
      registrar,
      {"pad_tokens",
       "Adds padding to a sequence, whose products a GPU then does faster",
       {{"multiple", TENON_OPTION_INT, "8", "Its length becomes a multiple of this", 1, 4096}}},
      pad_tokens);
}

}  // namespace tenon::layers
