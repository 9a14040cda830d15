// Metrics of a classifier's answers. They follow scikit-learn's, also for a class without rows.
#include "metrics.hpp"

namespace tenon::metrics {
namespace {

Value accuracy(Scope /*scope*/, Options /*options*/, Value output, Value target) {
  const Classified batch(output, target);
  // No answer is -1, so rows need no mask.
  if (target.rank() == 1) {
    return cast(equal(argmax(output, {1}), reshape(target, {target.dim(0), 1})), TENON_F32);
  }
  const Value hits = batch.mean_of_positions(equal(batch.answers(), batch.labels()));
  return batch.is_multilabel() ? mean(hits, {1}) : hits;
}

// Of equal scores, the later class ranks higher, as in scikit-learn.
Value top_k_accuracy(Scope scope, Options options, Value output, Value target) {
  const Classified batch(output, target);
  require(!batch.is_multilabel(), "it needs one class for each sample, token or pixel");
  const Value scores = batch.scores();
  const Value own = sum(select(batch.as_marks(batch.labels()), scores, 0), {2});
  const Value is_later = less(batch.labels(), iota(scope.graph(), TENON_I32, {scores.dim(2)}));
  const Value ahead = sum(less(own, scores) + select(is_later, equal(own, scores), 0), {2});
  return batch.mean_of_positions(less(ahead, options.integer("k")));
}

// For each class, the share of a sample's labels that are right, that it was predicted for, and
// that it has: [N, 3 C]. Only their ratios matter, so several labels' are scaled to the same bound.
Value class_counts(Scope /*scope*/, Options /*options*/, Value output, Value target) {
  const Classified batch(output, target);
  const Value is_true = batch.as_marks(batch.labels());
  const Value is_said = batch.as_marks(batch.answers());
  const Value shares = concat({batch.mean_of_positions(is_true * is_said),
                               batch.mean_of_positions(is_said), batch.mean_of_positions(is_true)},
                              1);
  return batch.is_multilabel() ? shares * (1 / std::sqrt(output.dim(-1))) : shares;
}

struct ClassCounts {
  double right = 0;
  double said = 0;
  double had = 0;
};

ClassCounts counts_of(const tenon_metric_totals& totals, int64_t i) {
  return {totals.means[i], totals.means[totals.classes + i], totals.means[2 * totals.classes + i]};
}

// NaN where the class has nothing to divide by, or noise hides that.
using ClassScore = double (*)(const ClassCounts&, const tenon_metric_totals&);

double ratio(double part, double whole, const tenon_metric_totals& totals, int64_t terms) {
  return stands_out(whole, totals, terms) ? std::clamp(part / whole, 0.0, 1.0) : NAN;
}
double f1_of(const ClassCounts& one, const tenon_metric_totals& totals) {
  return ratio(2 * one.right, one.said + one.had, totals, 2);
}
double recall_of(const ClassCounts& one, const tenon_metric_totals& totals) {
  return ratio(one.right, one.had, totals, 1);
}
double iou_of(const ClassCounts& one, const tenon_metric_totals& totals) {
  return ratio(one.right, one.said + one.had - one.right, totals, 3);
}

// Without noise, a score with nothing to divide by counts as 0. Of classes, one that is neither
// present nor predicted is left out.
template <ClassScore score>
double averaged(Options options, const tenon_metric_totals& totals) {
  const std::string average = options.string("average");
  const auto or_zero = [&](double value) {
    return std::isnan(value) && totals.deviation == 0 ? 0 : value;
  };
  ClassCounts all;
  double total = 0;
  double weights = 0;
  for (int64_t i = 0; i < totals.classes; ++i) {
    const ClassCounts one = counts_of(totals, i);
    all = {all.right + one.right, all.said + one.said, all.had + one.had};
    const double value = or_zero(totals.class_values[i] = score(one, totals));
    if (std::isnan(value) || (totals.is_multilabel == 0 && one.said + one.had == 0)) continue;
    const double weight = average == "weighted" ? std::max(one.had, 0.0) : 1;
    total += weight * value;
    weights += weight;
  }
  if (average == "micro") return or_zero(score(all, totals));
  const bool is_binary = totals.classes == 2 && totals.is_multilabel == 0;
  return or_zero(average == "auto" && is_binary ? totals.class_values[1] : total / weights);
}

Value counts_of_classes(Scope scope, Options options, Value output, Value target) {
  require(!Classified(output, target).is_multilabel(),
          "it needs one class for each sample, token or pixel; for several labels, use recall");
  return class_counts(scope, options, output, target);
}

// Over the classes that have rows. Noise that hides all but one of them hides the score, which
// would otherwise be that of the majority alone.
double balanced_accuracy(Options /*options*/, const tenon_metric_totals& totals) {
  double total = 0;
  double present = 0;
  for (int64_t i = 0; i < totals.classes; ++i) {
    const double recall = recall_of(counts_of(totals, i), totals);
    if (std::isnan(recall)) continue;
    total += recall;
    ++present;
  }
  return totals.deviation > 0 && present < 2 ? NAN : total / present;
}

}  // namespace

void offer_answers(const Registrar& registrar) {
  const double three_ones = std::sqrt(3.0);
  const Option average{
      "average",
      TENON_OPTION_TEXT,
      "\"auto\"",
      "As in scikit-learn. auto is macro, but with two classes it scores only class 1",
      0,
      0,
      "auto|macro|micro|weighted"};
  registrar.metric(
      {"accuracy", "The share of the labels that the model gets right", {}, kClassifierExamples},
      {.build = accuracy, .bound = 1});
  registrar.metric({"top_k_accuracy",
                    "The share of the labels that are among the k highest scores",
                    {{"k", TENON_OPTION_INT, "5", "How many classes count", 1, 1 << 24}}},
                   {.build = top_k_accuracy, .bound = 1});
  registrar.metric(
      {"balanced_accuracy", "The mean recall of the classes that have rows"},
      {.build = counts_of_classes, .bound = three_ones, .summarize = balanced_accuracy});
  registrar.metric(
      {"f1", "The harmonic mean of precision and recall", {average}, kClassifierExamples},
      {.build = class_counts, .bound = three_ones, .summarize = averaged<f1_of>});
  registrar.metric(
      {"recall", "The share of a class's labels that are found, also for each class", {average}},
      {.build = class_counts,
       .bound = three_ones,
       .summarize = averaged<recall_of>,
       .by_class = true});
  registrar.metric(
      {"iou", "Intersection over union, or the Jaccard index, also for each class", {average}},
      {.build = class_counts,
       .bound = three_ones,
       .summarize = averaged<iou_of>,
       .by_class = true});
}

}  // namespace tenon::metrics
