// The shipped metrics.
#include <cmath>

#include "tenon/plugin.hpp"

namespace tenon::metrics {
namespace {

// Class numbers, with the shape of the labels.
Value answers_to(Value output, Value labels) {
  const Shape shape = output.shape();
  require(labels.dtype() == TENON_I32 && Shape(shape.begin(), shape.end() - 1) == labels.shape(),
          "it needs class numbers as targets, and a score for each class, not ",
          dtype_name(labels.dtype()), " ", labels.shape(), " and ", shape);
  return reshape(argmax(output, {output.rank() - 1}), labels.shape());
}

Value by_sample(Value x) { return reshape(x, {x.dim(0), x.elements() / x.dim(0)}); }

// F32 [N, 1], and at least 1.
Value count_labelled(Value labels) {
  return maximum(sum(cast(less(-1, by_sample(labels)), TENON_F32), {1}), 1);
}

Value accuracy(Scope /*scope*/, Options /*options*/, Value output, Value labels) {
  const Value hits = by_sample(cast(equal(answers_to(output, labels), labels), TENON_F32));
  return labels.rank() == 1 ? hits : sum(hits, {1}) / count_labelled(labels);
}

// For each class, the share of a sample's labels that are right, that it was predicted for, and
// that it has: [N, 3 C].
Value class_counts(Scope scope, Options /*options*/, Value output, Value labels) {
  const Shape column{labels.dim(0), labels.elements() / labels.dim(0), 1};
  const Value classes = iota(scope.graph(), TENON_I32, {output.dim(-1)});
  const Value is_true = equal(reshape(labels, column), classes);
  const Value is_said = equal(reshape(answers_to(output, labels), column), classes) *
                        less(-1, reshape(labels, column));
  const Value marks = cast(concat({is_true * is_said, is_said, is_true}, 2), TENON_F32);
  return by_sample(sum(marks, {1})) / count_labelled(labels);
}

// A class that is neither present nor predicted is left out of the mean, as in scikit-learn.
double f1(Options options, const std::vector<double>& counts) {
  const size_t classes = counts.size() / 3;
  const auto both = [&](size_t i) { return counts[classes + i] + counts[2 * classes + i]; };
  const auto score = [&](size_t i) {
    return both(i) > 0 ? std::clamp(2 * counts[i] / both(i), 0.0, 1.0) : 0;
  };
  if (classes == 2 && options.string("average") == "auto") return score(1);
  double total = 0;
  double present = 0;
  for (size_t i = 0; i < classes; ++i) {
    total += score(i);
    present += both(i) > 0 ? 1 : 0;
  }
  return total / present;
}

Value absolute_error(Scope /*scope*/, Options /*options*/, Value output, Value target) {
  require(is_real(target.dtype()) && output.elements() == target.elements(),
          "it needs a real target for each output, not ", dtype_name(target.dtype()), " ",
          target.shape(), " for ", output.shape());
  return mean(abs(by_sample(output) - by_sample(target)), {1});
}

void offer(const Registrar& registrar) {
  registrar.metric({"accuracy", "The share of the labels that have the highest score"},
                   {.build = accuracy, .bound = 1});
  registrar.metric({"f1",
                    "The harmonic mean of precision and recall",
                    {{"average", TENON_OPTION_TEXT, "\"auto\"",
                      "macro takes the mean over the classes. auto does too, but with two classes "
                      "it scores only class 1",
                      0, 0, "auto|macro"}}},
                   {.build = class_counts, .finish = f1, .bound = std::sqrt(3.0)});
  registrar.metric({"mae", "The mean absolute error"},
                   {.build = absolute_error, .lower_is_better = true});
}

}  // namespace
}  // namespace tenon::metrics

TENON_PLUGIN("metrics", TENON_VERSION, tenon::metrics::offer)
