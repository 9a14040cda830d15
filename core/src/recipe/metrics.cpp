#include "recipe/metrics.hpp"

namespace tenon::recipe {
namespace {

constexpr const char* kAccuracy = "accuracy";

// A text stands for a table that has only that type.
MetricUse read_metric(Setting entry, const Registry& registry, Resolver& resolver) {
  if (entry.kind != Setting::Kind::kTable) {
    Setting table;
    table.place = entry.place;
    entry.key = "type";
    table.items = {std::move(entry)};
    entry = std::move(table);
  }
  MetricUse use = resolver.typed(entry, registry.metrics, "metric", "", {"name"});
  use.path = entry.find("name") != nullptr ? text_of(*entry.find("name")) : use.type;
  return use;
}

}  // namespace

void read_metrics(const Setting& test, const Registry& registry, Resolver& resolver, Job& job) {
  constexpr size_t kMostMetrics = 64;
  job.accuracy = resolver.typed({}, registry.metrics, "metric", kAccuracy);
  job.accuracy.path = "metrics";
  const Setting* list = test.find("metrics");
  if (list == nullptr) return;
  const std::vector entries = list->kind == Setting::Kind::kList ? list->items : std::vector{*list};
  if (entries.size() > kMostMetrics)
    reject(*list, "there may be at most ", kMostMetrics, " metrics");
  if (job.is_self_supervised() && !entries.empty()) {
    reject(*list, "the loss '", job.loss.type, "' reads no targets, so there are none to score");
  }
  Names taken{"loss", "samples", "majority_share", kAccuracy};
  for (const Setting& entry : entries) {
    MetricUse use = read_metric(entry, registry, resolver);
    if (use.type == kAccuracy && use.path == kAccuracy) continue;  // always reported
    const auto is_plain = [](unsigned char c) { return std::isalnum(c) || c == '_' || c == '.'; };
    if (use.path.empty() || !std::ranges::all_of(use.path, is_plain)) {
      reject(entry, "a metric's 'name' must be made of letters, digits, '_' and '.'");
    }
    if (std::ranges::count(taken, use.path) > 0 || use.path.ends_with("_deviation")) {
      reject(entry, "'test_", use.path, "' is reported already; give this metric another 'name'");
    }
    taken.push_back(use.path);
    job.test_metrics.push_back(std::move(use));
  }
}

}  // namespace tenon::recipe
