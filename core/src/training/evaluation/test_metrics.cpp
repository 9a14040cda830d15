#include "training/evaluation/test_metrics.hpp"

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

}  // namespace

void add_test_metrics(model::Builder& builder, const Workload& work, const Forward& pass,
                      Value counts, Value secrets) {
  const Graph graph = pass.output.graph();
  const Naming naming(graph, "metrics");
  for (const recipe::MetricUse& metric : work.job.test_metrics) {
    Value added = builder.statistics(metric, pass.output, pass.batch.targets());
    if (work.is_secret(work.data.test)) {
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

std::vector<runs::Metric> no_test_metrics(const recipe::Job& job) {
  std::vector<runs::Metric> metrics;
  metrics.reserve(job.test_metrics.size());
  for (const recipe::MetricUse& use : job.test_metrics)
    metrics.push_back({"test_" + use.path, NAN});
  return metrics;
}

std::vector<runs::Metric> read_test_metrics(const Session& session, const Workload& work,
                                            const Shape& widths, const privacy::Release* release) {
  std::vector<runs::Metric> metrics = no_test_metrics(work.job);
  for (size_t i = 0; i < metrics.size(); ++i) {
    const recipe::MetricUse& use = work.job.test_metrics[i];
    const std::vector<double> means =
        release != nullptr
            ? release_statistics(*release, use, own_sums<int64_t>(session, use, widths[i] + 1))
            : exact_means(own_sums<float>(session, use, widths[i]), work.data.test.rows());
    if (!means.empty()) metrics[i].value = model::finish_metric(use, means);
  }
  return metrics;
}

}  // namespace tenon::training
