// A run's event file and its page.
#pragma once

#include "pictures/page.hpp"
#include "training/run/trainer.hpp"

namespace tenon::training {

class RunPictures {
 public:
  // `lines` are those of metrics.jsonl, here and in `log`.
  RunPictures(const tenon_trainer& trainer, const std::vector<runs::Json>& lines);

  void log(const std::vector<runs::Json>& lines);
  // The device holds the final weights.
  void study_model();
  // `summary` is that of run.json.
  void write_page(const runs::Json& summary) const;

 private:
  const tenon_trainer& trainer_;
  std::vector<pictures::Epoch> epochs_;
  std::optional<pictures::Confusion> confusion_;
  std::optional<pictures::Clusters> clusters_;
};

}  // namespace tenon::training
