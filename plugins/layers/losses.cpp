// Losses. Each gives one number per sample.
#include "layers.hpp"

namespace tenon::layers {
namespace {

constexpr const char* kCrossEntropyExamples = R"(
  options = { label_smoothing = 0.0 }
  options = { label_smoothing = 0.1 }
  inputs = [[6, 5, 12], { shape = [6, 5], dtype = "i32", low = -1, high = 12 }]
)";

void require_scores(Value output) {
  require(output.rank() == 2, "it needs one score per class, but the model gives ",
          describe(output), "; end the model with ",
          output.rank() == 3 ? "mean_tokens" : "flatten or a global pooling layer", ", then dense");
}

// The output is [N, ..., C] and the classes are [N, ...], with -1 where a position has none.
Value mean_over_positions(Value output, Value classes, const Attrs& attrs) {
  Shape positions = output.shape();
  positions.pop_back();
  require(classes.shape() == positions, "each sample has classes of shape ", sample_shape(classes),
          ", so it needs that shape and then an axis of scores, but the model gives ",
          describe(output));
  const Shape by_sample{output.dim(0), -1};
  const Value losses =
      emit("tenon.softmax_cross_entropy",
           {reshape(output, {-1, output.dim(-1)}), reshape(maximum(classes, 0), {-1})}, attrs);
  const Value labelled = reshape(less(-1, classes), by_sample);
  const Value total = sum(select(labelled, reshape(losses, by_sample), 0), {1});
  return reshape(total / cast(maximum(sum(labelled, {1}), 1), total.dtype()), {-1});
}

Value cross_entropy(Scope, Options options, Value output, Value target) {
  require(target.dtype() == TENON_I32,
          "it needs classes as targets, but the data has real values; use the loss \"mse\"");
  const Attrs attrs{{"label_smoothing", options.real("label_smoothing")}};
  if (target.rank() > 1) return mean_over_positions(output, target, attrs);
  require_scores(output);
  return emit("tenon.softmax_cross_entropy", {output, target}, attrs);
}

// The target as real values, in the shape of the output.
Value wanted_output(Value output, Value target) {
  if (target.dtype() == TENON_I32) {
    require(target.rank() == 1,
            "it cannot take a class for each token or pixel; use the loss \"cross_entropy\"");
    require_scores(output);
    const Value classes = iota(output.graph(), TENON_I32, output.shape(), 1);
    return cast(equal(classes, reshape(target, {target.dim(0), 1})), TENON_F32);
  }
  if (target.rank() == 1) target = reshape(target, {target.dim(0), 1});
  require(target.shape() == output.shape(), "the model gives ", describe(output),
          ", but the targets are ", describe(target), "; change the last layer to match");
  return target;
}

Value mse(Scope, Options, Value output, Value target) {
  const int64_t samples = output.dim(0);
  const Value error = reshape(output - wanted_output(output, target), {samples, -1});
  return reshape(mean(error * error, {1}), {samples});
}

}  // namespace

void offer_losses(const Registrar& registrar) {
  registrar.loss({"cross_entropy",
                  "Softmax cross-entropy of the model's scores, for each sample, token or pixel",
                  {{"label_smoothing", TENON_OPTION_REAL, "0.0",
                    "The share of each target that is spread over all classes", 0, 1}},
                  kCrossEntropyExamples},
                 cross_entropy);
  registrar.loss({"mse", "Mean squared error; a class becomes a one-hot vector"}, mse);
}

}  // namespace tenon::layers
