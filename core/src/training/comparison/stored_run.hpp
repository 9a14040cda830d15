// What a comparison reads of a run's folder. It needs no file that a private run may not share.
#pragma once

#include "base/run_files/summary.hpp"
#include "privacy/study/renyi.hpp"

namespace tenon::training {

struct StoredRun {
  std::string folder;
  std::string status;
  int64_t epochs_done = 0;
  int64_t seed = 0;
  // As TOML, by their dotted keys, and without the seed.
  std::map<std::string, std::string> settings;
  // Those that came from the training rows, which the seed may pick. `settings` only marks them.
  std::map<std::string, std::string> settled;
  std::string data_hash;                      // empty where it is secret or follows the seed
  runs::Json metrics = runs::Json::object();  // of the last epoch

  std::string why_no_total;  // empty if the rest is set
  double epsilon = NAN;
  double delta = NAN;
  std::string unit;
  privacy::Charge charge;
  std::string public_rows;  // what picks the held-out rows, if those are declared public
  runs::Json study;         // null without one
};

StoredRun read_stored_run(const std::string& folder);

}  // namespace tenon::training
