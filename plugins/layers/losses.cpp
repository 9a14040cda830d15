// Softmax cross-entropy, and what the other losses share with it.
#include "losses.hpp"

#include <algorithm>

namespace tenon::layers {
namespace {

constexpr const char* kCrossEntropyExamples = R"(
  options = { label_smoothing = 0.0 }
  options = { label_smoothing = 0.1 }
  inputs = [[6, 5, 12], { shape = [6, 5], dtype = "i32", low = -1, high = 12 }]
  inputs = [[6, 3], { shape = [6], dtype = "i32", low = -1, high = 3 }], options = { weights = [1, 5, 0.5], ignore = 3 }
  inputs = [[6, 5, 3], { shape = [6, 5], dtype = "i32", low = -1, high = 3 }], options = { weights = [1, 5, 0.5], label_smoothing = 0.1 }
)";

// The output is [N, ..., C] and the classes are [N, ...], with -1 where a position has none.
Value mean_over_positions(Value output, Value classes, double smoothing) {
  const Shape by_sample{output.dim(0), -1};
  const Value losses = label_entropies(output, classes, smoothing);
  const Value labelled = reshape(less(-1, classes), by_sample);
  const Value total = sum(select(labelled, reshape(losses, by_sample), 0), {1});
  return reshape(total / cast(maximum(sum(labelled, {1}), 1), total.dtype()), {-1});
}

// As in PyTorch, the smoothed part weighs each class by its own weight.
Value weighted_cross_entropy(Options options, Value output, Value classes, double smoothing) {
  const Value weights = label_weights(options, output, classes);
  Value terms = label_entropies(output, classes) * weights;
  if (smoothing > 0) {
    const Value by_class =
        weights_for(options, "weights", output.graph(), output.dim(-1), "classes");
    const Value spread = reshape(mean(nn::log_softmax(output) * by_class, {-1}), classes.shape());
    terms = terms * (1 - smoothing) - spread * smoothing;
  }
  return weighted_mean(select(less(-1, classes), terms, 0), weights);
}

Value cross_entropy(Scope, Options options, Value output, Value target) {
  require(target.dtype() == TENON_I32,
          "it needs classes as targets, but the data has real values; use the loss \"mse\" or, for "
          "several labels, \"binary_cross_entropy\"");
  require_scores(output, target);
  const double smoothing = options.real("label_smoothing");
  if (options.has("weights")) return weighted_cross_entropy(options, output, target, smoothing);
  if (target.rank() > 1 || options.has("ignore")) {
    return mean_over_positions(output, target, smoothing);
  }
  return emit("tenon.softmax_cross_entropy", {output, target}, {{"label_smoothing", smoothing}});
}

// What `weighted_mean` divides by.
Value sample_divisors(Value weights) {
  const Value total = sum_by_sample(weights);
  return weights.rank() == 1 ? full_like(total, 1) : select(total, total, 1);
}

}  // namespace

Value weights_for(Options options, const char* name, Graph graph, int64_t count, const char* what) {
  const std::vector<double> given = options.reals(name);
  require(std::ssize(given) == count, "'", name, "' has ", given.size(), " numbers, but there are ",
          count, " ", what);
  require(std::ranges::max(given) > 0, "'", name, "' needs a number above 0");
  return nn::array(graph, TENON_F32, {count}, given);
}

Value sum_by_sample(Value x) { return reshape(sum(reshape(x, {x.dim(0), -1}), {1}), {x.dim(0)}); }
Value mean_by_sample(Value x) { return reshape(mean(reshape(x, {x.dim(0), -1}), {1}), {x.dim(0)}); }

void require_scores(Value output, Value classes) {
  Shape positions = output.shape();
  positions.pop_back();
  if (classes.shape() == positions) return;
  require(classes.rank() == 1, "each sample has classes of shape ", sample_shape(classes),
          ", so it needs that shape and then an axis of scores, but the model gives ",
          describe(output));
  fail(TENON_ERROR_INPUT, "it needs one score per class, but the model gives ", describe(output),
       "; end the model with ",
       output.rank() == 3 ? "mean_tokens" : "flatten or a global pooling layer", ", then dense");
}

Value one_hot(Value output, Value classes) {
  require_scores(output, classes);
  Shape column = classes.shape();
  column.push_back(1);
  const Value numbers = iota(output.graph(), TENON_I32, output.shape(), -1);
  return cast(equal(numbers, reshape(classes, column)), TENON_F32);
}

Value like_output(Value output, Value target) {
  const auto long_axes = [](Value x) {
    Shape shape = x.shape();
    std::erase(shape, 1);
    return shape;
  };
  require(long_axes(target) == long_axes(output), "the model gives ", describe(output),
          ", but the targets are ",
          describe(target.rank() == 1 ? reshape(target, {target.dim(0), 1}) : target),
          "; change the last layer to match");
  return reshape(target, output.shape());
}

Value label_entropies(Value output, Value classes, double smoothing) {
  const Value losses =
      emit("tenon.softmax_cross_entropy",
           {reshape(output, {-1, output.dim(-1)}), reshape(maximum(classes, 0), {-1})},
           {{"label_smoothing", smoothing}});
  return reshape(losses, classes.shape());
}

Value label_weights(Options options, Value output, Value classes) {
  if (!options.has("weights")) return cast(less(-1, classes), TENON_F32);
  return gather(weights_for(options, "weights", output.graph(), output.dim(-1), "classes"),
                classes);
}

Value weighted_mean(Value terms, Value weights) {
  return sum_by_sample(terms) / sample_divisors(weights);
}

WeightedLoss::Weights pooled(Value weights) {
  return {sample_divisors(weights), sum_by_sample(weights)};
}

WeightedLoss::Weights weigh_classes(Scope, Options options, Value output, Value classes) {
  if (classes.rank() == 1 && !options.has("weights") && !options.has("ignore")) return {};
  return pooled(label_weights(options, output, classes));
}

void offer_losses(const Registrar& registrar) {
  registrar.loss({"cross_entropy",
                  "Softmax cross-entropy of the model's scores, for each sample, token or pixel",
                  {{"label_smoothing", TENON_OPTION_REAL, "0.0",
                    "The share of each target that is spread over all classes", 0, 1},
                   {"weights", TENON_OPTION_REALS, "", "A weight for each class", 0, kMostWeight},
                   kIgnore},
                  kCrossEntropyExamples},
                 {.build = cross_entropy, .weigh = weigh_classes});
  offer_binary_losses(registrar);
  offer_regression_losses(registrar);
}

}  // namespace tenon::layers
