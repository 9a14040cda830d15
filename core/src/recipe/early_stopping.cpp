#include "recipe/early_stopping.hpp"

#include "recipe/job.hpp"
#include "recipe/options.hpp"

namespace tenon::recipe {

EarlyStopping read_early_stopping(const Setting& table, const Job& job) {
  const tenon_attrs attrs =
      read_options(table,
                   {option("patience", TENON_OPTION_INT, "0", 0, 1e6),
                    option("metric", TENON_OPTION_TEXT, "auto"),
                    option("goal", TENON_OPTION_TEXT, "auto", 0, 0, {"auto", "min", "max"}),
                    option("min_delta", TENON_OPTION_REAL, "0", 0, 1e30)},
                   "[early_stopping]");
  const AttrsView options(&attrs);
  EarlyStopping rule{table.place, std::string(options.string("metric")),
                     std::string(options.string("goal")), options.real("min_delta"),
                     options.integer("patience")};
  if (job.privacy && rule.metric.starts_with("train_")) {
    reject(table, "a private run cannot choose by '", rule.metric,
           "', which comes from the training rows without noise");
  }
  if (!job.may_share_test_metrics() && (rule.patience > 0 || rule.metric != "auto")) {
    reject(table,
           "stopping early and choosing the best epoch reveal something of the test set, so a "
           "private run needs public_test = true in [privacy]");
  }
  if (job.is_self_supervised() && rule.metric == "auto") rule.metric = "train_loss";
  for (const MetricUse& metric : job.test_metrics) {
    if (rule.goal != "auto" || rule.metric != "test_" + metric.path) continue;
    rule.goal = metric.calls.lower_is_better != 0 ? "min" : "max";
  }
  return rule;
}

}  // namespace tenon::recipe
