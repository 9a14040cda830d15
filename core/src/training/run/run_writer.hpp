// Keeping a run's folder up to date, in an order that makes a kill at any moment harmless.
#pragma once

#include "training/run/run_reports.hpp"
#include "training/run/trainer.hpp"

namespace tenon::training {

// It writes what the trainer's latest run holds when it is called.
class RunWriter {
 public:
  // `best_weights` are a checkpoint's, or empty.
  RunWriter(const tenon_trainer& trainer, std::string best_weights);

  // Whether the folder already holds all the results of a run that ended in that way.
  bool has_results(std::string_view status) const;

  // Before the first step.
  void begin();
  // In a private run, only once their steps are released.
  void log_epochs();
  // The device holds the best weights so far.
  void keep_best();
  // Between steps. When it returns, the ledger counts every step so far as released.
  void save();
  // For what is revealed of steps that no checkpoint holds.
  void release() const;
  // After `save`: the model and the privacy statement.
  void save_results();
  void save_summary(const std::string& error = {}) const;

 private:
  std::vector<runs::Json> unlogged_epochs();
  void save_ledger(int64_t unreleased) const;
  void save_statement() const;
  void save_weights(const char* name, std::string encoded) const;
  void save_constants();
  void save_best();

  const tenon_trainer& trainer_;
  const runs::RunFolder& folder_;
  const RunRecord& run_;
  runs::Checkpoint checkpoint_;  // the latest, without its states
  nlohmann::json ended_as_;      // the status that the folder had
  runs::Json attempts_ = runs::Json::array();
  size_t logged_epochs_ = 0;
  runs::Best saved_best_;
  std::optional<files::SafetensorsFile> constants_;
  model::Weights unencoded_best_;      // empty unless newer than the checkpoint's
  std::optional<RunReports> reports_;  // once the run has begun
};

}  // namespace tenon::training
