// Running the programs, epoch after epoch.
#pragma once

#include "training/folder/checkpoint.hpp"
#include "training/programs/programs.hpp"

namespace tenon::training {

// It is called between steps, with the device idle and the history up to date. To stop the run at
// once, it throws.
class Listener {
 public:
  virtual ~Listener() = default;
  // The seconds between calls within an epoch; 0 for none.
  virtual double interval() const = 0;
  virtual void within_epoch() = 0;
  virtual void after_epoch() = 0;
  virtual bool wants_another_epoch() const = 0;
};

// Fails unless the epochs will have the metric that [early_stopping] names.
void check_watched_metric(const Programs& programs, const Task& task);

// Trains from the initial weights or, with a checkpoint's `states`, from where `history` ends.
void run_epochs(const Programs& programs, const Task& task, runs::NamedTexts states,
                runs::History& history, Listener& listener);

}  // namespace tenon::training
