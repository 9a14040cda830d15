#include "training/evaluation/test_metrics.hpp"

#include <random>

#include "compiler/graph/naming.hpp"
#include "runtime/ranks/world.hpp"
#include "runtime/states.hpp"

namespace tenon::training {
namespace {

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

std::vector<double> exact_means(std::vector<float> sums, int64_t rows) {
  ranks::world().sum(sums.data(), std::ssize(sums), TENON_F32);
  std::vector<double> means(sums.begin(), sums.end());
  for (double& mean : means) mean /= static_cast<double>(rows);
  return means;
}

// How far the value moves under more of the same noise. This reads only what was released.
double deviation_of(const recipe::MetricUse& metric, const privacy::NoisyMeans& noisy,
                    int64_t seed) {
  constexpr int kDraws = 64;
  std::mt19937_64 random(seed);
  std::normal_distribution<double> noise(0, noisy.deviation);
  const double value = model::finish_metric(metric, noisy.means);
  double squares = 0;
  for (int draw = 0; draw < kDraws; ++draw) {
    std::vector<double> means = noisy.means;
    for (double& mean : means) mean += noise(random);
    squares += std::pow(model::finish_metric(metric, means) - value, 2);
  }
  return std::sqrt(squares / kDraws);
}

}  // namespace

void add_test_metrics(model::Builder& builder, const Task& task, const Forward& pass, Value counts,
                      Value secrets) {
  const Graph graph = pass.output.graph();
  const Naming naming(graph, "metrics");
  for (const recipe::MetricUse& metric : task.job.test_metrics) {
    Value added = builder.statistics(metric, pass.output, pass.batch.targets());
    if (task.is_secret(task.data.test)) {
      Values given = pass.batch.columns();
      given.insert(given.end(), {pass.output, secrets});
      added = privacy::clipped_statistics(metric, added, counts, given);
    } else {
      if (counts) added = select(reshape(counts, {counts.dim(0), 1}), added, 0);
      added = reshape(sum(added, {0}), {added.dim(1)});
    }
    const std::string name = statistics_state(metric);
    assign(name, state(graph, name, added.dtype(), added.shape()) + added);
  }
}

void clear_test_metrics(const Session& session, const recipe::Job& job) {
  for (const recipe::MetricUse& metric : job.test_metrics) {
    const std::vector<char> zeros(state_bytes(*session.get(), statistics_state(metric)));
    if (!zeros.empty()) session.write(statistics_state(metric), zeros);
  }
}

std::vector<runs::Metric> no_test_metrics(const Task& task) {
  std::vector<runs::Metric> metrics;
  for (const recipe::MetricUse& use : task.job.test_metrics) {
    metrics.push_back({"test_" + use.path, NAN});
    if (task.is_secret(task.data.test)) metrics.push_back({"test_" + use.path + "_deviation", NAN});
  }
  return metrics;
}

std::vector<runs::Metric> read_test_metrics(const Session& session, const Task& task,
                                            const Shape& widths, const privacy::Release* release) {
  std::vector<runs::Metric> metrics = no_test_metrics(task);
  for (size_t i = 0; i < widths.size(); ++i) {
    const recipe::MetricUse& use = task.job.test_metrics[i];
    if (release == nullptr) {
      metrics[i].value = model::finish_metric(
          use, exact_means(own_sums<float>(session, use, widths[i]), task.data.test.rows()));
      continue;
    }
    const privacy::NoisyMeans noisy =
        release_statistics(*release, use, own_sums<int64_t>(session, use, widths[i] + 1));
    if (noisy.means.empty()) continue;
    metrics[2 * i].value = model::finish_metric(use, noisy.means);
    metrics[2 * i + 1].value = deviation_of(use, noisy, release->step);
  }
  return metrics;
}

}  // namespace tenon::training
