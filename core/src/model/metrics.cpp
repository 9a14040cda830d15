#include "model/metrics.hpp"

#include "registry/callbacks.hpp"

namespace tenon::model {
namespace {

tenon_status take_curve(void* self, const char* title, const char* x_name, const char* y_name,
                        const double* x, const double* y, size_t count) {
  constexpr size_t kMostPoints = 1024;
  return guard([&] {
    require(x != nullptr && y != nullptr && count >= 1 && count <= kMostPoints,
            "a curve has from 1 to ", kMostPoints, " points");
    const auto is_share = [](double value) { return value >= 0 && value <= 1; };
    require(std::all_of(x, x + count, is_share) && std::all_of(y, y + count, is_share),
            "a curve's points must be from 0 to 1");
    auto& result = non_null(static_cast<MetricResult*>(self), "the result");
    result.curve = {result.values[0].name, or_empty(title), or_empty(x_name),
                    or_empty(y_name),      {x, x + count},  {y, y + count}};
  });
}

tenon_status summarize(const recipe::MetricUse& metric, const Labelling& labelling,
                       const MetricTotals& totals, MetricResult& result) {
  const bool is_kept = totals.width > 0;
  std::vector<double> by_class(labelling.classes, NAN);
  const tenon_metric_totals given{.size = sizeof(given),
                                  .width = is_kept ? totals.width : totals.means.size(),
                                  .means = is_kept ? nullptr : totals.means.data(),
                                  .deviation = totals.deviation,
                                  .kept = is_kept ? totals.kept.data() : nullptr,
                                  .samples = is_kept ? totals.kept.size() / totals.width : 0,
                                  .classes = labelling.classes,
                                  .is_multilabel = labelling.is_multilabel ? 1 : 0,
                                  .class_values = by_class.data(),
                                  .self = &result,
                                  .set_curve = take_curve};
  const tenon_status status =
      metric.calls.summarize(metric.self.get(), &metric.options, &given, &result.values[0].value);
  for (size_t i = 1; i < result.values.size(); ++i) result.values[i].value = by_class[i - 1];
  return status;
}

}  // namespace

MetricResult no_result(const recipe::MetricUse& metric, const Labelling& labelling) {
  MetricResult result{{{"test_" + metric.path, NAN}}};
  for (int64_t i = 0; metric.calls.by_class != 0 && i < labelling.classes; ++i) {
    result.values.push_back({text("test_", metric.path, "/", i), NAN});
  }
  return result;
}

MetricResult finish_metric(const recipe::MetricUse& metric, const Labelling& labelling,
                           const MetricTotals& totals) {
  MetricResult result = no_result(metric, labelling);
  const tenon_status status = guard([&] {
    call_plugin("it", [&]() -> tenon_status {
      if (metric.calls.summarize != nullptr) return summarize(metric, labelling, totals, result);
      double& value = result.values[0].value = totals.means.at(0);
      if (metric.calls.finish == nullptr) return TENON_OK;
      return metric.calls.finish(metric.self.get(), &metric.options, totals.means.data(),
                                 totals.means.size(), &value);
    });
  });
  if (status != TENON_OK) fail(status, metric.title, ": ", host->last_error());
  return result;
}

void require_room_to_keep(const recipe::MetricUse& metric, int64_t rows, int64_t width) {
  constexpr int64_t kMostKept = int64_t{1} << 28;
  require(rows * width <= kMostKept, metric.title, " keeps ", width, " values for each of ", rows,
          " test samples, and the limit is 2^28 in all; use a smaller test set, or leave it out");
}

}  // namespace tenon::model
