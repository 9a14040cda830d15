#include "training/run/run_writer.hpp"

#include "privacy/guarantee/ledger.hpp"
#include "privacy/guarantee/statement.hpp"
#include "recipe/graph_file.hpp"
#include "recipe/resolved.hpp"
#include "runtime/profile/hooks.hpp"
#include "training/programs/snapshot.hpp"
#include "training/run/run_summary.hpp"
#include "training/run/whole_results.hpp"

namespace tenon::training {

RunWriter::RunWriter(const tenon_trainer& trainer, std::string best_weights)
    : trainer_(trainer), folder_(trainer.folder.value()), run_(trainer.latest_run) {
  checkpoint_.settings = recipe::flatten(trainer.recipe);
  checkpoint_.history = run_.history;
  checkpoint_.best_weights = std::move(best_weights);
  // Tenon 1.0 left it readable.
  if (trainer_.budget && folder_.has(runs::kCheckpointFile)) {
    files::restrict_to_owner(folder_.file(runs::kCheckpointFile));
  }
  if (!trainer.resumes || !folder_.has(runs::kSummaryFile)) return;
  const nlohmann::json earlier = runs::read_summary_if_whole(folder_.path());
  if (earlier.contains("status")) ended_as_ = earlier.at("status");
  if (!earlier.contains("attempts")) return;
  for (runs::Json attempt : earlier.at("attempts")) {
    if (attempt.contains("status") && attempt["status"] == std::string(runs::kRunning))
      attempt["status"] = "killed";
    attempts_.push_back(std::move(attempt));
  }
}

bool RunWriter::has_results(std::string_view status) const {
  return ended_as_ == std::string(status) && has_whole_results(trainer_);
}

void RunWriter::begin() {
  const profile::Span span("start the folder");
  folder_.sweep();
  if (run_.history.steps_done == 0) {
    folder_.clear(trainer_.resumes && trainer_.budget);
  } else {
    // The earlier one would understate a run that goes on.
    if (folder_.has(runs::kStatementFile)) save_statement();
    for (const std::string& name : folder_.exports()) {
      host->log(TENON_LOG_WARNING, text(folder_.file(name),
                                        " keeps the earlier weights; export again with --overwrite")
                                       .c_str());
    }
  }
  save_summary();
  save_constants();
  if (const auto& graph = trainer_.task.job.graph) folder_.write(runs::kGraphFile, graph->content);
  folder_.write(runs::kRecipeFile, recipe::to_toml(trainer_.recipe));
  release();
  // A killed run's files may be ahead of its checkpoint, or behind it.
  const std::vector<runs::Json> lines = unlogged_epochs();
  folder_.write_epochs(lines);
  reports_.emplace(trainer_, lines);
  save_best();
  // For the page, which still shows how the last attempt ended.
  if (run_.history.steps_done > 0) save_summary();
}

// Once in a run. From then on its own copy is read, so the first file may change. A pretrained
// model is not copied.
void RunWriter::save_constants() {
  checkpoint_.frozen_hash = trainer_.base_hash;
  const std::vector<files::Tensor> constants = constants_of(trainer_);
  if (constants.empty() || trainer_.task.job.pretrained) return;
  const std::string path = folder_.file(runs::kFrozenFile);
  if (run_.history.steps_done == 0) {
    files::write_safetensors(path, constants, privacy::weights_metadata(nullptr));
  }
  constants_.emplace(path);
  checkpoint_.frozen_hash = model::hash_tensors(constants);
}

std::vector<runs::Json> RunWriter::unlogged_epochs() {
  const std::vector<runs::Epoch>& epochs = run_.history.epochs;
  std::vector<runs::Json> lines;
  for (size_t& i = logged_epochs_; i < epochs.size(); ++i) {
    lines.push_back(shareable_epoch(epochs[i], i > 0 ? epochs[i - 1].seconds : 0, trainer_.task));
  }
  return lines;
}

void RunWriter::log_epochs() {
  const std::vector<runs::Json> lines = unlogged_epochs();
  if (lines.empty()) return;
  folder_.append_epochs(lines);
  reports_->log(lines);
}

void RunWriter::keep_best() {
  const profile::Span span("keep the best weights");
  // The device waits meanwhile, and most are replaced before any is saved. So `save` encodes them.
  model::download_weights(trainer_.programs->session, trainer_.programs->plan.variables,
                          unencoded_best_);
}

void RunWriter::save() {
  const int64_t steps = run_.history.steps_done;
  const int64_t new_steps = steps - checkpoint_.history.steps_done;
  if (new_steps == 0) return;
  const profile::Span span("save a checkpoint");
  if (!unencoded_best_.empty()) {
    checkpoint_.best_weights = model::encode_weights(std::exchange(unencoded_best_, {}),
                                                     trainer_.programs->plan.variables);
  }
  runs::Checkpoint next = checkpoint_;
  next.data_hash = trainer_.data_hash.get();
  next.history = run_.history;
  next.states = take_snapshot(*trainer_.programs, trainer_.task);
  // An epoch's end would show it in the loss, but the last good checkpoint would be gone by then.
  if (steps % trainer_.programs->batching.steps() != 0 &&
      !has_finite_weights(next.states, trainer_.programs->plan)) {
    fail(TENON_ERROR_DIVERGED, "training diverged in epoch ", run_.history.epochs.size() + 1,
         ": the weights are not finite. Lower the learning rate (--lr), and go on with --resume");
  }
  if (trainer_.budget) next.ledger = trainer_.task.mechanism->phases_through(steps);

  // A kill from here to `release` leaves a checkpoint that has the new steps, or no trace of them.
  save_ledger(new_steps);
  runs::write_checkpoint(folder_.file(runs::kCheckpointFile), next);
  folder_.sync();
  release();
  checkpoint_.history = std::move(next.history);
  log_epochs();
  save_best();
}

void RunWriter::release() const {
  // In this order, a kill cannot make the folder look like an older copy of itself.
  save_ledger(0);
  if (trainer_.study) trainer_.study->release(run_.history.steps_done);
}

void RunWriter::save_ledger(int64_t unreleased) const {
  if (!trainer_.budget) return;
  folder_.write(runs::kLedgerFile,
                ledger_json(trainer_.task.mechanism.value(), trainer_.budget->why_not_private(),
                            run_.history.steps_done, unreleased,
                            trainer_.study ? trainer_.study->link() : privacy::StudyLink{}));
  folder_.sync();
}

void RunWriter::save_best() {
  if (run_.best.epoch == saved_best_.epoch) return;
  save_weights(runs::kBestFile, checkpoint_.best_weights);
  saved_best_ = run_.best;
}

void RunWriter::save_results() {
  const profile::Span span("save the model");
  reports_->study_model();
  model::Weights weights;
  model::download_weights(trainer_.programs->session, trainer_.programs->plan.variables, weights);
  save_weights(runs::kModelFile, model::encode_weights(weights, trainer_.programs->plan.variables));
  // The best weights may have been saved with the guarantee that the audit has withdrawn.
  if (!run_.audit.is_null() && !checkpoint_.best_weights.empty()) {
    save_weights(runs::kBestFile, checkpoint_.best_weights);
  }
  save_statement();
}

void RunWriter::save_statement() const {
  if (!trainer_.budget) return;
  folder_.write(runs::kStatementFile,
                statement_page(trainer_.budget->mechanism(), *trainer_.budget) +
                    (trainer_.study ? trainer_.study->statement() : ""));
}

void RunWriter::save_weights(const char* name, std::string encoded) const {
  std::vector<files::Tensor> constants;
  if (constants_) {
    for (const auto& [stored, tensor] : constants_->entries()) constants.push_back(tensor);
  }
  files::Metadata metadata = privacy::weights_metadata(trainer_.budget.get());
  if (trainer_.task.job.pretrained) metadata[model::kBaseHashKey] = trainer_.base_hash;
  model::write_model(folder_.file(name), std::move(encoded), std::move(constants),
                     trainer_.programs->plan.variables, metadata);
}

void RunWriter::save_summary(const std::string& error) const {
  const profile::Span span("save the summary");
  const runs::Json summary =
      summarise(trainer_, checkpoint_.history, saved_best_, attempts_, error);
  // Resuming a complete run writes nothing, so its page must be there first.
  if (run_.is_complete()) reports_->write_page(summary);
  folder_.write_summary(summary);
  if (!run_.is_complete() && reports_) reports_->write_page(summary);
}

}  // namespace tenon::training
