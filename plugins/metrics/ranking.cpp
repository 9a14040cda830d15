// Metrics of how well each class's probability ranks its own rows above the others. Two classes
// count as one, class 1. The exact scores sort all rows; private rows are counted in bins instead.
#include <algorithm>
#include <span>

#include "metrics.hpp"

namespace tenon::metrics {
namespace {

// F32 [N, P, K]. They rank as the probabilities do, and still differ where those round to 1.
Value log_odds(const Classified& batch) {
  const Value scores = batch.scores();
  if (batch.is_multilabel()) return scores;
  if (batch.has_two_classes()) return slice(scores, 2, 1, 1) - slice(scores, 2, 0, 1);
  const Value shifted = scores - max(scores, {2});
  const Value is_first = batch.as_marks(batch.answers());
  const Value second = max(select(1 - is_first, shifted, -1e38), {2});
  // The other classes' powers add up as integers, so that their order cannot break a tie.
  constexpr double kUnit = 0x1p36;
  const Value powers = cast(select(1 - is_first, exp(shifted - second), 0) * kUnit, TENON_I64);
  const Value total = sum(powers, {2});
  const auto real = [](Value units) { return cast(units, TENON_F32) * (1 / kUnit); };
  return select(less(shifted, 0), shifted - log(1 + exp(second) * real(total - powers)),
                -second - log(real(total)));
}

int64_t ranked_classes(const tenon_metric_totals& totals) {
  return totals.is_multilabel == 0 && totals.classes == 2 ? 1 : totals.classes;
}

// For each position, its K log-odds and then its one label, or its K labels.
Value keep_odds(Scope /*scope*/, Options /*options*/, Value output, Value target) {
  const Classified batch(output, target);
  return reshape(concat({log_odds(batch), cast(batch.labels(), TENON_F32)}, 2),
                 {output.dim(0), -1});
}

// [N, K, 2, bins] as a table: the shares of each class's false and true labels by bin. The bins are
// even in sigmoid(log-odds / 2), which resolves rare classes better than probability does.
Value bin_odds(Scope scope, Options options, Value output, Value target) {
  const Classified batch(output, target);
  const int64_t bins = options.integer("bins");
  const Value odds = log_odds(batch);
  const Value truths = batch.has_two_classes() ? batch.labels() : batch.as_marks(batch.labels());
  const Value chances = select(equal(odds, odds), sigmoid(odds * 0.5), 0);
  const Value cells = truths * bins + minimum(cast(chances * bins, TENON_I32), bins - 1);
  const Value marks = equal(reshape(cells, {odds.dim(0), odds.dim(1), -1, 1}),
                            iota(scope.graph(), TENON_I32, {2 * bins}));
  return batch.mean_of_positions(marks) * (1 / std::sqrt(odds.dim(2)));
}

// The rows with one score, or in one bin.
struct Tie {
  double positives = 0;
  double negatives = 0;
};

struct Ranking {
  std::vector<Tie> ties;  // from the highest score down
  Tie all;

  void add(Tie tie) {
    ties.push_back(tie);
    all = {all.positives + tie.positives, all.negatives + tie.negatives};
  }
};

// Empty if a score is not a number.
Ranking sorted_ranking(const tenon_metric_totals& totals, int64_t which) {
  const int64_t classes = ranked_classes(totals);
  const bool is_multilabel = totals.is_multilabel != 0;
  const auto own_label = static_cast<float>(is_multilabel || totals.classes == 2 ? 1 : which);
  std::vector<float> positives;
  std::vector<float> negatives;
  const float* end = totals.kept + totals.samples * totals.width;
  for (const float* row = totals.kept; row != end; row += classes + (is_multilabel ? classes : 1)) {
    const float label = row[classes + (is_multilabel ? which : 0)];
    if (label < 0) continue;
    if (std::isnan(row[which])) return {};
    (label == own_label ? positives : negatives).push_back(row[which]);
  }
  std::ranges::sort(positives);
  std::ranges::sort(negatives);
  const auto highest = [](const std::vector<float>& scores) {
    return scores.empty() ? -INFINITY : scores.back();
  };
  const auto take = [](std::vector<float>& scores, float score) {
    double count = 0;
    for (; !scores.empty() && scores.back() == score; scores.pop_back()) ++count;
    return count;
  };
  Ranking ranking;
  while (!positives.empty() || !negatives.empty()) {
    const float score = std::max(highest(positives), highest(negatives));
    ranking.add({take(positives, score), take(negatives, score)});
  }
  return ranking;
}

// Empty if the noise hides either side. Bins may be negative, which keeps their sums unbiased.
Ranking binned_ranking(const tenon_metric_totals& totals, int64_t which) {
  const int64_t bins = static_cast<int64_t>(totals.width) / (2 * ranked_classes(totals));
  const double* negatives = totals.means + 2 * bins * which;
  Ranking ranking;
  for (int64_t bin = bins - 1; bin >= 0; --bin)
    ranking.add({negatives[bins + bin], negatives[bin]});
  const bool is_seen =
      stands_out(std::min(ranking.all.positives, ranking.all.negatives), totals, bins);
  return is_seen ? ranking : Ranking();
}

// Over the classes for which `score` is a number.
double mean_over_classes(const tenon_metric_totals& totals,
                         const std::function<double(const Ranking&)>& score) {
  double total = 0;
  double defined = 0;
  for (int64_t which = 0; which < ranked_classes(totals); ++which) {
    const Ranking ranking =
        (totals.kept != nullptr ? sorted_ranking : binned_ranking)(totals, which);
    const double value = ranking.ties.empty() ? NAN : score(ranking);
    if (std::isnan(value)) continue;
    total += std::clamp(value, 0.0, 1.0);
    ++defined;
  }
  return total / defined;
}

// Adds the true positive rate at each of the evenly spaced false positive rates.
void add_roc_curve(const Ranking& ranking, std::span<double> rates) {
  const auto steps = static_cast<double>(rates.size() - 1);
  size_t next = 0;
  Tie above;
  double rate = 0;
  for (const Tie& tie : ranking.ties) {
    for (; next + 1 < rates.size(); ++next) {
      const double wanted = ranking.all.negatives * static_cast<double>(next) / steps;
      if (wanted >= above.negatives + tie.negatives) break;
      const double part = (wanted - above.negatives) / tie.negatives;
      rate =
          std::clamp((above.positives + part * tie.positives) / ranking.all.positives, rate, 1.0);
      rates[next] += rate;
    }
    above = {above.positives + tie.positives, above.negatives + tie.negatives};
  }
  for (; next < rates.size(); ++next) rates[next] += 1;
}

double auroc(Options /*options*/, const tenon_metric_totals& totals) {
  constexpr size_t kSteps = 100;
  std::vector<double> rates(kSteps + 1);
  const double area = mean_over_classes(totals, [&](const Ranking& ranking) -> double {
    if (ranking.all.positives == 0 || ranking.all.negatives == 0) return NAN;
    add_roc_curve(ranking, rates);
    double pairs = 0;
    double above = 0;
    for (const Tie& tie : ranking.ties) {
      pairs += tie.negatives * (above + tie.positives / 2);
      above += tie.positives;
    }
    return pairs / (ranking.all.positives * ranking.all.negatives);
  });
  if (std::isnan(area)) return area;
  Curve curve{{0}, {0}};
  for (size_t i = 0; i <= kSteps; ++i) {
    curve.x.push_back(static_cast<double>(i) / kSteps);
    curve.y.push_back(std::min(rates[i] / rates.back(), 1.0));
  }
  curve.give(totals, "ROC curve", "false positive rate", "true positive rate");
  return area;
}

// A class without rows counts as 0, as in scikit-learn.
double average_precision(Options /*options*/, const tenon_metric_totals& totals) {
  return mean_over_classes(totals, [](const Ranking& ranking) {
    double total = 0;
    Tie above;
    for (const Tie& tie : ranking.ties) {
      above = {above.positives + tie.positives, above.negatives + tie.negatives};
      if (above.positives <= 0) continue;
      total += tie.positives * above.positives / (above.positives + std::max(above.negatives, 0.0));
    }
    return ranking.all.positives > 0 ? total / ranking.all.positives : 0;
  });
}

}  // namespace

void offer_ranking(const Registrar& registrar) {
  const Option bins{"bins", TENON_OPTION_INT,
                    "16",   "For private rows: the levels to which scores are rounded",
                    2,      1024};
  registrar.metric({"auroc",
                    "The area under the ROC curve, as a mean over the classes or labels",
                    {bins},
                    kClassifierExamples},
                   {.build = bin_odds, .bound = 1, .summarize = auroc, .keep = keep_odds});
  registrar.metric(
      {"average_precision",
       "The area under the precision-recall curve, as a mean over the classes or labels",
       {bins}},
      {.build = bin_odds, .bound = 1, .summarize = average_precision, .keep = keep_odds});
}

}  // namespace tenon::metrics
