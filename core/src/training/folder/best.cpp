#include "training/folder/best.hpp"

namespace tenon::runs {
namespace {

Metric watched(const Epoch& ended, const recipe::EarlyStopping& rule) {
  if (rule.metric == "auto") {
    return std::isnan(ended.test_accuracy) ? Metric{"test_loss", ended.test_loss}
                                           : Metric{"test_accuracy", ended.test_accuracy};
  }
  for (const Metric& metric : ended.metrics()) {
    if (metric.name == rule.metric) return metric;
  }
  return {rule.metric, NAN};
}

}  // namespace

bool Best::consider(const Epoch& ended, const recipe::EarlyStopping& rule) {
  const Metric now = watched(ended, rule);
  const bool lowest = rule.goal == "auto"
                          ? now.name.ends_with("loss") || now.name.ends_with("spread")
                          : rule.goal == "min";
  const double gain = lowest ? metric.value - now.value : now.value - metric.value;
  if (!std::isfinite(now.value)) return false;
  latest = ended.number;
  if (epoch > 0 && gain <= rule.min_delta) return false;
  *this = {now, latest, latest};
  return true;
}

}  // namespace tenon::runs
