#include "privacy/step/noisy_metrics.hpp"

#include <cmath>

#include "privacy/clipping/separation.hpp"
#include "privacy/noise/noise.hpp"
#include "privacy/step/keys.hpp"
#include "runtime/ranks/world.hpp"

namespace tenon::privacy {
namespace {

// A row adds one unit to the count, and less than one, as an L2 norm, to the statistics.
constexpr double kStatisticsSensitivity = std::numbers::sqrt2 * kStatisticsUnit;
// What a row at its bound adds. The rest of the unit is for the rounding of its norm.
constexpr double kAtBound = 0.9 * kStatisticsUnit;
// Of what the steps pay for a classifier's held-out rows, the part that is left to their labels.
constexpr double kLabelsShare = 1.0 / 8;

// Of a release that takes this share of what the steps have paid for.
double noise_multiplier_for(const Release& release, double share) {
  const Mechanism& mechanism = release.mechanism;
  const double precision =
      precision_of_pass({mechanism.sample_rate, mechanism.noise_multiplier, release.unspent});
  if (mechanism.classifies) share *= 1 - kLabelsShare;
  if (!release.split.is_train()) return 1 / std::sqrt(share * precision);
  if (mechanism.full_train_metrics) return 1 / std::sqrt(kCurveShare * precision);
  // As if each step had added noise to its own histogram, and those had been summed.
  return mechanism.noise_multiplier * std::sqrt(static_cast<double>(release.unspent) / kCurveShare);
}

// The deviation for a sensitivity of 1, with this share of what the run's steps after the `first`
// have paid for. NaN if they paid nothing, or had no noise.
double noise_multiplier_after(const Release& release, int64_t first, double share) {
  const Mechanism& mechanism = release.mechanism;
  const Spent& spent = mechanism.spent;
  double precision = precision_of_pass({mechanism.sample_rate, mechanism.noise_multiplier,
                                        release.step - std::max(first, spent.steps_done)});
  // Where steps were lost with their checkpoint, the earlier ones may have paid for this already.
  if (count_steps(spent.phases) == spent.steps_done) {
    for (PrivacyPhase phase : spent.phases) {
      const int64_t used = std::min(first, phase.steps);
      first -= used;
      phase.steps -= used;
      if (phase.steps > 0) precision += precision_of_pass(phase);
    }
  }
  return std::isnormal(precision) ? 1 / std::sqrt(share * precision) : NAN;
}

// How many rows' worth one sample adds. A pass takes a unit's rows by their shares, while a step
// takes their mean.
double weight_of_sample(const Release& release) {
  const bool is_pass = !release.split.is_train() || release.mechanism.full_train_metrics;
  return release.split.units && is_pass ? Units::kWhole : 1;
}

// Held out by position, many rows could change sides with one more.
bool may_release(const Release& release) {
  return release.split.is_train() || release.mechanism.splits_by_hash;
}

// Of all ranks' sums. Every rank gets rank 0's noise.
std::vector<double> with_noise(const Release& release, const std::string& what,
                               std::vector<int64_t> sums, double deviation) {
  ranks::world().sum(sums.data(), std::ssize(sums), TENON_I64);
  RandomStream random(
      new_key(release.mechanism, text("metrics/", release.split.name, "/", release.step, what)));
  std::vector<double> noisy(sums.size());
  std::ranges::transform(sums, noisy.begin(),
                         [&](int64_t sum) { return with_gaussian_noise(sum, deviation, random); });
  ranks::world().broadcast(noisy.data(), noisy.size() * sizeof(double));
  return noisy;
}

// `noisy` ends with the count. `unit` is what a statistic of 1 has added.
NoisyMeans over_count(std::vector<double> noisy, double deviation, double unit) {
  const double count = noisy.back();
  constexpr double kLeastDeviations = 4;
  if (!(count > kLeastDeviations * deviation)) return {};
  const double scale = kStatisticsUnit / unit / count;
  for (double& mean : noisy) mean *= scale;
  return {std::move(noisy), deviation * scale};
}

}  // namespace

void require_separate_scores(const model::Builder& builder, const model::Forward& pass,
                             Value secrets) {
  const int64_t rows = secrets.dim(0);
  if (rows == 1) return;
  Values roots = pass.batch.columns();
  roots.push_back(secrets);
  clipping::Separation separation(rows, roots);
  for (const Value scored : {pass.output, pass.losses, pass.hits, pass.labelled}) {
    if (!scored) continue;
    const tenon_node* obstacle = separation.obstacle(scored, scored.elements() / rows);
    if (obstacle == nullptr) continue;
    fail(TENON_ERROR_INPUT, builder.author(*obstacle),
         " cannot score private rows: in evaluation, ", "its ", obstacle->op,
         " mixes a batch's samples, or has no privacy rule to show that it ", "keeps them apart");
  }
}

// Where the test set has other metrics, half goes to the histogram and half to those together.
histogram::Estimate release_histogram(const Release& release, std::vector<int64_t> bins) {
  if (!may_release(release)) return {};
  const double share = release.mechanism.test_metrics > 0 ? 0.5 : 1;
  const double deviation =
      weight_of_sample(release) * histogram::kSensitivity * noise_multiplier_for(release, share);
  return histogram::estimate(with_noise(release, "", std::move(bins), deviation), deviation,
                             release.mechanism.classifies);
}

Value clipped_statistics(const recipe::MetricUse& metric, Value statistics, Value counts,
                         Value shares, const Values& given) {
  const int64_t rows = statistics.dim(0);
  const tenon_node* obstacle =
      clipping::Separation(rows, given).obstacle(statistics, statistics.dim(1));
  if (obstacle != nullptr) {
    fail(TENON_ERROR_INPUT, metric.title, " cannot score private rows: its ", obstacle->op,
         " mixes a batch's samples, or has no privacy rule to show that it keeps them apart");
  }
  const Value scaled = statistics * (1 / metric.calls.bound);
  const Value norms = sqrt(sum(scaled * scaled, {1}));
  const Value takes_part = select(reshape(counts, {rows, 1}), less(norms, INFINITY), 0);
  // Truncation only shortens a row.
  const Value units =
      cast(select(takes_part, scaled * (kAtBound / maximum(norms, 1)), 0), TENON_I64);
  Value table = concat({units, cast(takes_part, TENON_I64) * kStatisticsUnit}, 1);
  if (shares) table = table * cast(reshape(shares, {rows, 1}), TENON_I64);
  return reshape(sum(table, {0}), {table.dim(1)});
}

NoisyMeans release_statistics(const Release& release, const recipe::MetricUse& metric,
                              std::vector<int64_t> sums) {
  if (!may_release(release)) return {};
  const Mechanism& mechanism = release.mechanism;
  const double share = 0.5 * (mechanism.classifies ? 1 - kLabelsShare : 1) /
                       static_cast<double>(mechanism.test_metrics);
  const double deviation = weight_of_sample(release) * kStatisticsSensitivity *
                           noise_multiplier_after(release, release.scored, share);
  if (std::isnan(deviation)) return {};
  NoisyMeans noisy = over_count(with_noise(release, "/" + metric.path, std::move(sums), deviation),
                                deviation, kAtBound / metric.calls.bound);
  if (!noisy.means.empty()) noisy.means.pop_back();
  return noisy;
}

NoisyMeans release_label_counts(const Release& release, const Labelling& labelling,
                                std::vector<int64_t> counts) {
  if (!may_release(release)) return {};
  // A row adds a unit to the count, and at most one to all classes together, or to each label.
  const double squares = 1 + static_cast<double>(labelling.is_multilabel ? labelling.classes : 1);
  const double deviation = weight_of_sample(release) * kStatisticsUnit * std::sqrt(squares) *
                           noise_multiplier_after(release, 0, kLabelsShare);
  if (std::isnan(deviation)) return {};
  if (!ranks::world().is_first()) std::ranges::fill(counts, 0);
  return over_count(with_noise(release, "/majority_share", std::move(counts), deviation), deviation,
                    kStatisticsUnit);
}

}  // namespace tenon::privacy
