// A private run's ledger file, which covers its count, and every step whose results are in the
// folder or were printed.
#pragma once

#include "privacy/guarantee/phases.hpp"
#include "privacy/mechanism.hpp"

namespace tenon::privacy {

// The ids by which a run finds its reservation in a study's ledger. Empty without a study.
struct StudyLink {
  std::string study;
  std::string run;
  int64_t attempt = 0;
};

// The ledger of a run that has made `steps` steps. Nothing has been printed or written of the last
// `unreleased`, unless it is a checkpoint. `reason` says why it has no guarantee, or is empty.
std::string ledger_json(const Mechanism& mechanism, const std::string& reason, int64_t steps,
                        int64_t unreleased, const StudyLink& link);

// What a resumed run must count: the steps of its checkpoint, whose ledger is `saved`, any later
// ones that were released, and its noisy count. Fails unless the file covers the checkpoint.
Spent read_spent(const std::string& path, const Phases& saved);

StudyLink read_study_link(const std::string& path);

// Whether `read_spent` will find steps that Tenon 1.0 made.
bool has_older_steps(const std::string& path, bool has_checkpoint);

}  // namespace tenon::privacy
