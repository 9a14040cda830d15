#include "training/evaluation/test_metrics.hpp"

#include <cstring>
#include <random>

#include "compiler/graph/naming.hpp"
#include "runtime/ranks/world.hpp"
#include "runtime/states.hpp"
#include "runtime/transfers.hpp"
#include "training/programs/feed.hpp"

namespace tenon::training {
namespace {

using Metrics = std::vector<runs::Metric>;

constexpr const char* kDeviation = "_deviation";

std::string statistics_state(const recipe::MetricUse& metric) {
  return "test/statistics/" + metric.path;
}

// Zeros on a rank that has no test rows.
template <class T>
std::vector<T> own_sums(const Session& session, const recipe::MetricUse& metric, int64_t count) {
  const std::string name = statistics_state(metric);
  return state_bytes(*session.get(), name) > 0 ? session.read<T>(name, count)
                                               : std::vector<T>(count);
}

std::vector<double> exact_means(std::vector<float> sums, double labelled) {
  ranks::world().sum(sums.data(), std::ssize(sums), TENON_F32);
  std::vector<double> means(sums.begin(), sums.end());
  for (double& mean : means) mean /= labelled;
  return means;
}

std::vector<float> rows_of_all_ranks(const std::string& own) {
  std::vector<float> all;
  for (const std::string& bytes : ranks::world().gather(own)) {
    const size_t first = all.size();
    all.resize(first + bytes.size() / sizeof(float));
    if (!bytes.empty()) std::memcpy(&all[first], bytes.data(), bytes.size());
  }
  return all;
}

Metrics with_no_deviations(const Metrics& values) {
  Metrics all;
  for (const runs::Metric& one : values) all.insert(all.end(), {one, {one.name + kDeviation, NAN}});
  return all;
}

// Each of `values` is followed by how far it moves under more of the same noise. This reads only
// what was released.
Metrics with_deviations(const Metrics& values, const privacy::NoisyMeans& noisy, int64_t seed,
                        const std::function<Metrics(std::vector<double> means)>& finish) {
  constexpr int kDraws = 64;
  std::mt19937_64 random(seed);
  std::normal_distribution<double> noise(0, noisy.deviation);
  std::vector<double> squares(values.size());
  std::vector<double> defined(values.size());
  for (int draw = 0; draw < kDraws; ++draw) {
    std::vector<double> means = noisy.means;
    for (double& mean : means) mean += noise(random);
    const Metrics moved = finish(std::move(means));
    for (size_t i = 0; i < values.size(); ++i) {
      const double move = moved[i].value - values[i].value;
      if (std::isnan(move)) continue;
      squares[i] += move * move;
      ++defined[i];
    }
  }
  Metrics all = with_no_deviations(values);
  for (size_t i = 0; i < values.size(); ++i) {
    all[2 * i + 1].value = std::sqrt(squares[i] / defined[i]);
  }
  return all;
}

model::MetricResult release_metric(const recipe::MetricUse& metric, const Labelling& labelling,
                                   const privacy::Release& release, std::vector<int64_t> sums) {
  const privacy::NoisyMeans noisy = release_statistics(release, metric, std::move(sums));
  if (noisy.means.empty()) return {with_no_deviations(model::no_result(metric, labelling).values)};
  const auto finish = [&](std::vector<double> means) {
    return model::finish_metric(metric, labelling, {std::move(means), noisy.deviation});
  };
  model::MetricResult result = finish(noisy.means);
  result.values =
      with_deviations(result.values, noisy, release.step,
                      [&](std::vector<double> means) { return finish(std::move(means)).values; });
  return result;
}

}  // namespace

void add_test_metrics(model::Builder& builder, const Task& task, const Forward& pass, Value counts,
                      Value shares, Value secrets) {
  const Graph graph = pass.output.graph();
  const Naming naming(graph, "metrics");
  for (const recipe::MetricUse& metric : task.job.test_metrics) {
    const std::string name = statistics_state(metric);
    Value added = builder.statistics(metric, pass.scores, pass.targets, task.keeps_rows(metric));
    if (task.keeps_rows(metric)) {
      assign(name, added);
      continue;
    }
    if (task.is_secret(task.data.test)) {
      Values given = pass.batch.columns();
      given.insert(given.end(), {pass.output, secrets});
      added = privacy::clipped_statistics(metric, added, MetricSums::with_labels(pass, counts),
                                          shares, given);
    } else {
      added = pass.by_labels(added);
      if (counts) added = select(reshape(counts, {counts.dim(0), 1}), added, 0);
      added = reshape(sum(added, {0}), {added.dim(1)});
    }
    assign(name, state(graph, name, added.dtype(), added.shape()) + added);
  }
}

Metrics no_test_metrics(const Programs& programs, const Task& task) {
  Metrics metrics;
  for (const recipe::MetricUse& use : task.job.test_metrics) {
    std::ranges::copy(model::no_result(use, programs.model.labelling).values,
                      std::back_inserter(metrics));
  }
  return task.is_secret(task.data.test) ? with_no_deviations(metrics) : metrics;
}

TestPass::TestPass(const Programs& programs, const Task& task)
    : programs_(programs), task_(task), kept_(task.job.test_metrics.size()) {
  const std::vector<recipe::MetricUse>& metrics = task.job.test_metrics;
  const Session& session = programs.session;
  const Pass& pass = programs.evaluate_test;
  std::vector<size_t> keeping;
  for (size_t i = 0; i < metrics.size(); ++i) {
    const std::string name = statistics_state(metrics[i]);
    if (task.keeps_rows(metrics[i])) {
      keeping.push_back(i);
      kept_[i].resize(programs.test_rows * programs.model.statistics[i] * sizeof(float));
    } else if (const size_t bytes = state_bytes(*session.get(), name); bytes > 0) {
      session.write(name, std::vector<char>(bytes));
    }
  }
  if (keeping.empty()) {
    run_over(programs, task.data.test, pass);
    return;
  }
  run_over(programs, task.data.test, pass, [&](int64_t run) {
    for (const size_t i : keeping) {
      const size_t chunk = pass.rows * programs.model.statistics[i] * sizeof(float);
      const size_t bytes = std::min(chunk, kept_[i].size() - run * chunk);
      read_part(session, {statistics_state(metrics[i]), 0, bytes}, &kept_[i][run * chunk]);
    }
  });
}

TestPass::Results TestPass::finish(double labelled, const privacy::Release* release) && {
  const Session& session = programs_.session;
  const Labelling& labelling = programs_.model.labelling;
  Results results;
  for (size_t i = 0; i < kept_.size(); ++i) {
    const recipe::MetricUse& use = task_.job.test_metrics[i];
    const int64_t width = programs_.model.statistics[i];
    model::MetricResult result;
    if (release != nullptr) {
      result = release_metric(use, labelling, *release, own_sums<int64_t>(session, use, width + 1));
    } else if (task_.keeps_rows(use)) {
      result = model::finish_metric(
          use, labelling, {.kept = rows_of_all_ranks(std::exchange(kept_[i], {})), .width = width});
    } else {
      result = model::finish_metric(use, labelling,
                                    {exact_means(own_sums<float>(session, use, width), labelled)});
    }
    std::ranges::move(result.values, std::back_inserter(results.metrics));
    if (result.curve) results.curves.push_back(std::move(*result.curve));
  }
  return results;
}

Metrics majority_metrics(const Programs& programs, const runs::History& history,
                         const privacy::Release* release, bool ends) {
  const Labelling& labelling = programs.model.labelling;
  const std::vector<int64_t>& counts = programs.test_label_counts;
  const auto finish = [&](const std::vector<double>& means) {
    return Metrics{{model::kMajorityMetric, majority_share(means, labelling)}};
  };
  if (release == nullptr) return finish({counts.begin(), counts.end()});
  // A run that is extended has the same held-out rows.
  Metrics earlier = history.epochs.empty() ? Metrics() : history.epochs.back().extra;
  std::erase_if(earlier, [](const runs::Metric& one) {
    return one.name != model::kMajorityMetric &&
           one.name != text(model::kMajorityMetric, kDeviation);
  });
  if (!earlier.empty() || !ends) return earlier;
  const privacy::NoisyMeans noisy = release_label_counts(*release, labelling, counts);
  if (noisy.means.empty()) return with_no_deviations({{model::kMajorityMetric, NAN}});
  return with_deviations(finish(noisy.means), noisy, release->step, finish);
}

}  // namespace tenon::training
