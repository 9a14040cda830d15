// How far a classifier's probabilities are from how often they come true. It scores class 1 of two
// classes, the answer among more, and each of several labels.
#include "metrics.hpp"

namespace tenon::metrics {
namespace {

// [N, 3 bins]: for each bin, the share of the sample's predictions in it, their probabilities, and
// their outcomes less those. A bin holds its upper edge, as in scikit-learn.
Value bin_chances(Scope scope, Options options, Value output, Value target) {
  const Classified batch(output, target);
  const Value scores = batch.scores();
  Value chances;
  Value outcomes = batch.labels();
  if (batch.is_multilabel()) {
    chances = sigmoid(scores);
  } else if (batch.has_two_classes()) {
    chances = sigmoid(slice(scores, 2, 1, 1) - slice(scores, 2, 0, 1));
  } else {
    chances = 1 / sum(exp(scores - max(scores, {2})), {2});
    outcomes = equal(batch.answers(), outcomes);
  }
  const Shape column{scores.dim(0), scores.dim(1), -1, 1};
  chances = reshape(chances, column);
  const int64_t bins = options.integer("bins");
  const Value edges = iota(scope.graph(), TENON_F32, {bins});
  const Value place = maximum(chances * bins, 0.5);
  const Value marks = less(edges, place) - less(edges + 1, place);
  const auto in_bins = [&](Value x) { return batch.mean_of_positions(mean(x, {2})); };
  const Value gaps = reshape(cast(outcomes, TENON_F32), column) - chances;
  return concat({in_bins(marks), in_bins(marks * chances), in_bins(marks * gaps)}, 1);
}

double calibration_error(Options /*options*/, const tenon_metric_totals& totals) {
  const size_t bins = totals.width / 3;
  Curve curve;
  double error = 0;
  for (size_t bin = 0; bin < bins; ++bin) {
    const double share = totals.means[bin];
    const double gap = totals.means[2 * bins + bin];
    if (!stands_out(share, totals)) continue;
    // Noise alone would make every gap look wider.
    error += std::sqrt(std::max(gap * gap - totals.deviation * totals.deviation, 0.0));
    const auto edge = [&](size_t i) { return static_cast<double>(i) / static_cast<double>(bins); };
    curve.x.push_back(std::clamp(totals.means[bins + bin] / share, edge(bin), edge(bin + 1)));
    curve.y.push_back(std::clamp(curve.x.back() + gap / share, 0.0, 1.0));
  }
  if (curve.x.empty() || std::isnan(error)) return NAN;
  curve.give(totals, "Calibration curve", "predicted probability", "observed frequency");
  return std::min(error, 1.0);
}

}  // namespace

void offer_calibration(const Registrar& registrar) {
  registrar.metric({"calibration_error",
                    "The mean gap between predicted probabilities and observed frequencies",
                    {{"bins", TENON_OPTION_INT, "10", "Even ranges of probability", 1, 1024}},
                    kClassifierExamples},
                   {.build = bin_chances,
                    .bound = std::sqrt(3.0),
                    .lower_is_better = true,
                    .summarize = calibration_error});
}

}  // namespace tenon::metrics
