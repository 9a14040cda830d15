// Which epoch is the best so far, and whether the run has waited long enough for a better one.
#pragma once

#include "base/run_files/history.hpp"
#include "recipe/early_stopping.hpp"

namespace tenon::runs {

struct Best {
  Metric metric{};
  int64_t epoch = 0;   // 0 until an epoch has had a finite value
  int64_t latest = 0;  // the last epoch that had one

  // Takes each epoch in turn, and says whether it is the new best.
  bool consider(const Epoch& ended, const recipe::EarlyStopping& rule);

  bool is_out_of_patience(const recipe::EarlyStopping& rule) const {
    return rule.patience > 0 && latest - epoch >= rule.patience;
  }
};

}  // namespace tenon::runs
