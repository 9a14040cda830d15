// The object behind train.h's trainer.
#pragma once

#include "base/run_files/status.hpp"
#include "base/run_files/summary.hpp"
#include "privacy/guarantee/budget.hpp"
#include "privacy/study/reservation.hpp"
#include "tenon/train.h"
#include "training/folder/best.hpp"
#include "training/folder/checkpoint.hpp"
#include "training/folder/folder.hpp"
#include "training/programs/programs.hpp"

namespace tenon::training {

struct RunRecord {
  runs::History history;
  runs::Best best;
  std::string_view status;                  // empty before the first run
  std::vector<std::string> model_hashes{};  // by rank, once several have ended a run
  runs::Json audit{};                       // null until a run with canaries has ended

  bool is_complete() const { return runs::is_complete(status); }
};

}  // namespace tenon::training

struct tenon_trainer {
  struct CloseDevice {
    void operator()(tenon_device* open) const {
      if (!is_lent) tenon_device_close(open);
    }
    bool is_lent;
  };

  std::string recipe_name;
  tenon::runs::Json understood;
  // Before the programs, which must go first.
  std::unique_ptr<tenon_device, CloseDevice> device;
  tenon::training::Task task;
  std::optional<tenon::training::Programs> programs;
  bool dry_run = false;
  double load_seconds = 0;
  double prepare_seconds = 0;

  std::unique_ptr<tenon::privacy::Budget> budget;      // if the job is private; it reads `task`
  std::unique_ptr<tenon::privacy::Reservation> study;  // likewise, if it names a ledger

  // The rest of this group is set only with a folder, which is rank 0's, or with several ranks.
  std::optional<tenon::runs::RunFolder> folder;
  tenon::recipe::Setting recipe;  // resolved
  std::shared_future<std::string> data_hash;
  std::string base_hash;  // of a pretrained model
  bool resumes = false;
  std::optional<tenon::runs::Checkpoint> checkpoint;   // until the run has taken it
  std::optional<tenon::model::WeightStore> constants;  // the checkpoint's, until they are planned
  int64_t first_step = 0;                              // the checkpoint's

  tenon::training::RunRecord latest_run;
  std::string report;
};

namespace tenon::training {

void run(tenon_trainer& trainer, const tenon_run_options& options);

// The weights that are frozen as a file gave them.
inline std::vector<files::Tensor> constants_of(const tenon_trainer& trainer) {
  const auto& given = trainer.programs.value().given_weights;
  return given ? given->constants(trainer.programs->plan.variables) : std::vector<files::Tensor>();
}

// The part of the report that needs no epoch.
runs::Json describe_job(const tenon_trainer& trainer);
runs::Json describe_best(const runs::Best& best);
std::string report_json(const tenon_trainer& trainer);

}  // namespace tenon::training
