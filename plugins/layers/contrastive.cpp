// The NT-Xent loss. It meets the batch with one tile of itself at a time, forward and backward, so
// its memory grows with the batch and not with its square.
#include "layers.hpp"

namespace tenon::layers {
namespace {

// Of rows [N, D]: the log of the sum of exp(row . other) over each row's others, [N, 1].
constexpr const char* kLogPartition = "layers.log_partition";

constexpr int64_t kTileRows = 1024;
constexpr double kNever = -1e30;

// The same values, but not before `earlier` exists. This keeps tiles from being computed side by
// side, or kept from the forward pass.
Value after(Value x, Value earlier) { return x + 0 * slice(slice(earlier, 0, 0, 1), 1, 0, 1); }

Value wide_matmul(Value a, Value b, bool transpose_b) {
  return emit("tenon.matmul", {a, b},
              {{"transpose_a", false}, {"transpose_b", transpose_b}, {"wide", true}});
}

struct Tile {
  Tile(Value all, int64_t first, Value earlier)
      : first(first), count(std::min(kTileRows, all.dim(0) - first)), rows(of(all)) {
    if (earlier) rows = after(rows, earlier);
    const Shape shape{count, all.dim(0)};
    const Value is_other =
        iota(all.graph(), TENON_I32, shape, 1) - (iota(all.graph(), TENON_I32, shape, 0) + first);
    scores = select(is_other, wide_matmul(rows, all, true), kNever);
  }

  Value of(Value all) const { return slice(all, 0, first, count); }

  int64_t first;
  int64_t count;
  Value rows;
  Value scores;  // [count, N]
};

// Stacks what `compute` gives for each tile.
template <class Compute>
Value by_tiles(Value all, Value earlier, Compute compute) {
  Values parts;
  for (int64_t first = 0; first < all.dim(0); first += kTileRows) {
    earlier = parts.emplace_back(compute(Tile(all, first, earlier)));
  }
  return parts.size() == 1 ? parts[0] : concat(parts, 0);
}

Values log_partition(Node node) {
  return {by_tiles(node.input(0), {}, [](const Tile& tile) {
    const Value largest = max(tile.scores, {1});
    return largest + log(sum(exp(tile.scores - largest), {1}));
  })};
}

// A score counts in its row's sum and in its column's, and the scores are symmetric.
Value log_partition_gradient(Node node, const Values& gradients, size_t /*input*/) {
  const Value all = node.input(0);
  const Value logs = node.output();
  const Shape across{1, all.dim(0)};
  return by_tiles(all, logs, [&](const Tile& tile) {
    const Value weights = exp(tile.scores - tile.of(logs)) * tile.of(gradients[0]) +
                          exp(tile.scores - reshape(logs, across)) * reshape(gradients[0], across);
    return wide_matmul(weights, all, false);
  });
}

Value nt_xent(Scope, Options options, Value output, Value /*target*/) {
  require(output.rank() == 2, "it needs a vector for each view, but the model gives ",
          describe(output), "; end the model with a dense layer");
  const int64_t samples = output.dim(0) / 2;
  const Value squares = maximum(sum(output * output, {1}), 1e-24);
  const Value scaled = output * nn::rsqrt(squares * options.real("temperature"));
  const Value positives =
      sum(slice(scaled, 0, 0, samples) * slice(scaled, 0, samples, samples), {1});
  const Value logs = mean(reshape(emit(kLogPartition, {scaled}), {2, samples}), {0});
  return reshape(logs, {samples}) - reshape(positives, {samples});
}

}  // namespace

void offer_contrastive(const Registrar& registrar) {
  registrar.op({kLogPartition, "The log of the sum of exp(row . other) over each row's others"},
               {.infer =
                    [](Node node) {
                      require(node.inputs().size() == 1, "it takes one input");
                      const Value rows = node.input(0);
                      require(rows.rank() == 2 && rows.dim(0) > 1 && rows.dtype() == TENON_F32,
                              "it needs two or more f32 rows");
                      return std::vector{make_type(TENON_F32, {rows.dim(0), 1})};
                    },
                .gradient = log_partition_gradient,
                .decompose = log_partition});
  registrar.loss({"nt_xent",
                  "Tells each view's twin from the other views in the batch; it reads no labels",
                  {{"temperature", TENON_OPTION_REAL, "0.5", "Divides the cosines", 1e-4, 1e4}}},
                 nt_xent, 2);
}

}  // namespace tenon::layers
