// Releasing the loss and the metrics of secret rows. Each release is paid for by the steps before
// it.
#pragma once

#include "data/labels.hpp"
#include "model/forward.hpp"
#include "privacy/mechanism.hpp"
#include "privacy/step/histogram.hpp"

namespace tenon::privacy {

// Of a row's squared clipping norm, the part that is left to the training curve.
constexpr double kCurveShare = 1.0 / 64;

// These steps pay for a pass over held-out rows whose squared noise multiplier is 1 over this.
inline double precision_of_pass(const PrivacyPhase& phase) {
  const double ratio = phase.sample_rate / phase.noise_multiplier;
  return static_cast<double>(phase.steps) * ratio * ratio;
}

// A release for a split, at the run's step `step`. `unspent` steps have paid for its histogram, and
// all those after `scored` for the metrics of [test].
struct Release {
  const Mechanism& mechanism;
  const Split& split;
  int64_t step;
  int64_t unspent;
  int64_t scored = 0;
};

// A row may add only its own score. Evaluation has a graph of its own, which training's proof does
// not cover.
void require_separate_scores(const model::Builder& builder, const model::Forward& pass,
                             Value secrets);

// From this rank's histogram. Every rank calls it.
histogram::Estimate release_histogram(const Release& release, std::vector<int64_t> bins);

// I64 [S + 1]: the sums of a metric's statistics, F32 [N, S], over the rows whose count is not
// zero, and then the number of those rows. Each row is clipped to the metric's bound. `given` are
// all the values with a row for each sample that the metric could read. `shares` are as for the
// histogram.
Value clipped_statistics(const recipe::MetricUse& metric, Value statistics, Value counts,
                         Value shares, const Values& given);

struct NoisyMeans {
  std::vector<double> means;  // empty where the noise hides the number of rows
  double deviation = 0;       // of each
};

// The means of the statistics, from this rank's such sums. Every rank calls it.
NoisyMeans release_statistics(const Release& release, const recipe::MetricUse& metric,
                              std::vector<int64_t> sums);

// What a row adds to a count.
constexpr int64_t kStatisticsUnit = 1 << 16;

// Of the held-out rows' counts of labels, which count_labels gave for that unit. The last mean
// is 1. Every rank calls it with the same counts, and only once in a run, whose steps all pay for
// it.
NoisyMeans release_label_counts(const Release& release, const Labelling& labelling,
                                std::vector<int64_t> counts);

}  // namespace tenon::privacy
