// Losses that take labels which are true or false, each with a logit of its own. Focal and Dice
// also take a class among several scores, and then use their softmax.
#include "losses.hpp"

namespace tenon::layers {
namespace {

constexpr const char* kBinaryExamples = R"(
  inputs = [[6, 12], { shape = [6, 12], low = 0, high = 1 }]
  inputs = [[6, 2], { shape = [6, 2], low = 0, high = 1 }], options = { weights = [1, 2], positive_weights = [3, 0.5] }
  inputs = [[6, 5, 1], { shape = [6, 5], dtype = "i32", low = -1, high = 2 }], options = { weights = [1, 5] }
)";
constexpr const char* kFocalExamples = R"(
  inputs = [[6, 12], { shape = [6, 12], low = 0, high = 1 }]
  inputs = [[6, 1], { shape = [6], dtype = "i32", high = 2 }], options = { gamma = 0.5, weights = [0.75, 0.25] }
  inputs = [[6, 5, 3], { shape = [6, 5], dtype = "i32", low = -1, high = 3 }], options = { weights = [1, 5, 0.5] }
)";
constexpr const char* kDiceExamples = R"(
  inputs = [[6, 12], { shape = [6, 12], low = 0, high = 1 }]
  inputs = [[6, 4, 4, 1], { shape = [6, 4, 4], dtype = "i32", low = -1, high = 2 }]
  inputs = [[6, 4, 4, 3], { shape = [6, 4, 4], dtype = "i32", low = -1, high = 3 }], options = { weights = [0, 1, 2] }
)";

bool is_among_scores(Value output, Value target) {
  return target.dtype() == TENON_I32 && output.dim(-1) > 1;
}

// From 0 to 1, in the output's shape.
Value truths_of(Value output, Value target) {
  if (target.dtype() != TENON_I32) return like_output(output, target);
  require(output.dim(-1) == 1, "a label is one class, but the model gives ", describe(output),
          "; give it one output for two classes, or use the loss \"cross_entropy\"");
  require_scores(output, target);
  return reshape(cast(equal(target, 1), TENON_F32), output.shape());
}

Value binary_entropies(Options options, Value output, Value truths) {
  const Graph graph = output.graph();
  const int64_t labels = output.dim(-1);
  Value if_true = truths * nn::softplus(-output);
  const Value if_false = (1 - truths) * nn::softplus(output);
  if (options.has("positive_weights")) {
    if_true = if_true * weights_for(options, "positive_weights", graph, labels, "outputs");
  }
  if (!options.has("weights")) return if_true + if_false;
  if (labels > 1) {
    return (if_true + if_false) * weights_for(options, "weights", graph, labels, "outputs");
  }
  const Value by_class = weights_for(options, "weights", graph, 2, "classes");
  return if_false * slice(by_class, 0, 0, 1) + if_true * slice(by_class, 0, 1, 1);
}

Value marks_of(Value classes) { return cast(less(-1, classes), TENON_F32); }

Value mean_of_labelled(Value terms, Value target) {
  if (target.dtype() != TENON_I32) return mean_by_sample(terms);
  const Value marks = marks_of(target);
  return weighted_mean(select(marks, reshape(terms, target.shape()), 0), marks);
}

bool may_lack_labels(Options options, Value target) {
  return target.dtype() == TENON_I32 && (target.rank() > 1 || options.has("ignore"));
}

Value binary_cross_entropy(Scope, Options options, Value output, Value target) {
  return mean_of_labelled(binary_entropies(options, output, truths_of(output, target)), target);
}

// As in PyTorch, weights scale the terms here, and leave the divisor alone.
WeightedLoss::Weights weigh_binary(Scope scope, Options options, Value output, Value target) {
  if (is_among_scores(output, target)) return weigh_classes(scope, options, output, target);
  return may_lack_labels(options, target) ? pooled(marks_of(target)) : WeightedLoss::Weights{};
}

Value focal(Scope, Options options, Value output, Value target) {
  const double gamma = options.real("gamma");
  if (!is_among_scores(output, target)) {
    const Value truths = truths_of(output, target);
    const Value misses = truths * sigmoid(-output) + (1 - truths) * sigmoid(output);
    return mean_of_labelled(nn::pow(misses, gamma) * binary_entropies(options, output, truths),
                            target);
  }
  require_scores(output, target);
  require(!options.has("positive_weights"),
          "'positive_weights' is for labels that are true or false; use 'weights' for classes");
  const Value entropies = label_entropies(output, target);
  const Value weights = label_weights(options, output, target);
  const Value terms = nn::pow(relu(1 - exp(-entropies)), gamma) * entropies * weights;
  return weighted_mean(select(weights, terms, 0), weights);
}

Value dice(Scope, Options options, Value output, Value target) {
  const bool has_classes = is_among_scores(output, target);
  const Value truths = has_classes ? one_hot(output, target) : truths_of(output, target);
  Value chances = has_classes ? nn::softmax(output) : sigmoid(output);
  if (target.dtype() == TENON_I32) {
    Shape column = output.shape();
    column.back() = 1;
    chances = select(reshape(marks_of(target), column), chances, 0);
  }
  // [N, 1, C]: over each class's positions or, if there are none, over the sample's outputs.
  const int64_t classes = output.rank() > 2 ? output.dim(-1) : 1;
  const auto total = [&](Value x) { return sum(reshape(x, {x.dim(0), -1, classes}), {1}); };
  const double smoothing = options.real("smoothing");
  const Value losses =
      1 - (2 * total(chances * truths) + smoothing) / (total(chances + truths) + smoothing);
  if (!options.has("weights")) return mean_by_sample(losses);
  require(classes > 1, "'weights' needs several scores for each token or pixel");
  const Value weights = weights_for(options, "weights", output.graph(), classes, "classes");
  return sum_by_sample(losses * (weights / sum(weights)));
}

// Every sample that has a label counts alike.
WeightedLoss::Weights weigh_dice(Scope, Options options, Value, Value target) {
  if (!may_lack_labels(options, target)) return {};
  return pooled(minimum(sum_by_sample(marks_of(target)), 1));
}

}  // namespace

void offer_binary_losses(const Registrar& registrar) {
  const Option weights{
      "weights", TENON_OPTION_REALS,
      "",        "A weight for each output or, with a single output, for the classes 0 and 1",
      0,         kMostWeight};
  const Option positive_weights{"positive_weights",
                                TENON_OPTION_REALS,
                                "",
                                "For each output, a factor on the loss where its label is true",
                                0,
                                kMostWeight};
  registrar.loss({"binary_cross_entropy",
                  "Cross-entropy of each output's sigmoid, for several labels or for two classes",
                  {weights, positive_weights, kIgnore},
                  kBinaryExamples},
                 {binary_cross_entropy, weigh_binary, TENON_LOSS_BINARY});
  registrar.loss({"focal",
                  "Cross-entropy that gives easy labels less weight (Lin et al. 2017)",
                  {{"gamma", TENON_OPTION_REAL, "2.0", "The power of the chance of a miss", 0, 16},
                   weights,
                   positive_weights,
                   kIgnore},
                  kFocalExamples},
                 {focal, weigh_binary, TENON_LOSS_BINARY});
  registrar.loss({"dice",
                  "One minus the overlap of probabilities and labels, for each sample and class",
                  {{"smoothing", TENON_OPTION_REAL, "1.0",
                    "Added to the overlap's numerator and denominator", 1e-12, 1e6},
                   {"weights", TENON_OPTION_REALS, "", "A weight for each class", 0, kMostWeight},
                   kIgnore},
                  kDiceExamples},
                 {dice, weigh_dice, TENON_LOSS_BINARY});
}

}  // namespace tenon::layers
