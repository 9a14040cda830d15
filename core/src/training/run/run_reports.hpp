// Tells the loaded reporters of a run. They get only what its folder may hold, and their failures
// are warnings.
#pragma once

#include <set>

#include "training/run/trainer.hpp"

namespace tenon::training {

class RunReports {
 public:
  // `lines` are those of metrics.jsonl, here and in `log`.
  RunReports(const tenon_trainer& trainer, const std::vector<runs::Json>& lines);

  void log(const std::vector<runs::Json>& lines);
  // The device holds the final weights.
  void study_model();
  // `summary` is that of run.json.
  void write_page(const runs::Json& summary) const;

 private:
  // As tenon_embedding_sample.
  struct Sample {
    int64_t columns = 0;
    std::vector<float> values;
    std::vector<int32_t> clusters;
    std::vector<std::string> names;
    std::vector<char> pixels;
  };
  using Callback = tenon_status (*)(void*, const tenon_run_report*);

  // Gives whether it succeeded. It fills in what every callback gets.
  bool call(const Offering<tenon_reporter>& reporter, Callback callback,
            tenon_run_report report) const;

  const tenon_trainer& trainer_;
  std::string recipe_;
  std::vector<std::string> epochs_;
  std::map<std::string, size_t> logged_;  // epochs, by reporter
  std::vector<int64_t> confusion_;
  std::optional<Sample> sample_;
  mutable std::set<std::string> warned_;  // each reporter warns once
};

}  // namespace tenon::training
