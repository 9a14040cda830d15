#include "training/run/run_summary.hpp"

#include "base/run_files/records.hpp"
#include "model/column_types.hpp"
#include "recipe/missing_plugin.hpp"
#include "registry/loading/open_device.hpp"
#include "training/folder/slurm.hpp"

namespace tenon::training {
namespace {

using runs::Json;

bool shares_test_metrics(const Task& task) {
  return task.job.may_share_test_metrics() || task.is_secret(task.data.test);
}

Json describe_data(const tenon_trainer& trainer) {
  const Data& data = trainer.task.data;
  Json described = model::describe_columns(data.train);
  described["classes"] = data.class_names;
  described["held_out"] = data.holds_out_rows();
  if (trainer.task.job.data.is_private) described["private_reading"] = true;
  if (trainer.budget) return described;
  described["train_samples"] = data.train.rows();
  described["test_samples"] = data.test.rows();
  // Another thread works it out while the first steps run.
  const RunRecord& run = trainer.latest_run;
  if (run.status != runs::kRunning || run.history.steps_done > 0) {
    described["hash"] = trainer.data_hash.get();
  }
  return described;
}

}  // namespace

Json summarise(const tenon_trainer& trainer, const runs::History& saved, const runs::Best& best,
               Json attempts, const std::string& error) {
  const RunRecord& run = trainer.latest_run;
  const Json report = describe_job(trainer);
  const auto copy = [&](Json& to, std::initializer_list<const char*> keys) {
    for (const char* key : keys) to[key] = report.at(key);
  };
  Json summary = runs::start_summary();
  copy(summary, {"recipe"});
  summary["status"] = run.status;
  // An error may quote a row.
  if (!error.empty() && !trainer.budget) summary["error"] = error;
  const std::string reason = trainer.budget ? trainer.budget->why_not_private() : "";
  summary["private"] = trainer.budget && reason.empty();
  if (!reason.empty()) summary["reason"] = reason;
  if (report.contains("epsilon")) {
    copy(summary, {"epsilon"});
    summary["delta"] = trainer.budget->mechanism().settings.delta;
  }
  if (trainer.budget) copy(summary, {"privacy"});
  if (report.contains("audit")) copy(summary, {"audit"});
  summary["epochs"] = trainer.task.job.epochs;
  summary["epochs_done"] = saved.epochs.size();
  summary["steps_done"] = saved.steps_done;
  copy(summary, {"parameters"});
  if (best.epoch > 0) summary["best"] = describe_best(best);
  if (!saved.curves.empty() && shares_test_metrics(trainer.task)) {
    summary["curves"] = runs::describe_curves(saved.curves);
  }
  summary["data"] = describe_data(trainer);
  summary["plugins"] = recipe::describe_added_plugins(*trainer.device->registry);
  summary["seconds"] = nullptr;
  // They show the number of rows, or one that takes long to read.
  if (!trainer.budget) copy(summary, {"seconds", "peak_host_bytes", "peak_device_bytes"});

  Json& attempt = attempts.emplace_back();
  attempt["tenon"] = summary["tenon"];
  copy(attempt, {"backend", "device", "device_name", "precision"});
  if (Json job = runs::describe_slurm_job(); !job.is_null()) attempt["slurm"] = std::move(job);
  if (report.contains("ranks")) copy(attempt, {"collectives", "ranks"});
  attempt["first_step"] = trainer.first_step;
  attempt["status"] = run.status;
  summary["attempts"] = std::move(attempts);
  return summary;
}

Json shareable_epoch(const runs::Epoch& epoch, double seconds_before, const Task& task) {
  Json line = runs::epoch_line(epoch, seconds_before);
  if (!task.job.privacy) return line;
  // An epoch's time follows the sizes of its batches.
  line.erase("seconds");
  for (const runs::Metric& metric : epoch.metrics()) {
    const bool is_shared = metric.name.starts_with("train_") ? task.is_secret(task.data.train)
                                                             : shares_test_metrics(task);
    if (!is_shared) line.erase(metric.name);
  }
  return line;
}

}  // namespace tenon::training
