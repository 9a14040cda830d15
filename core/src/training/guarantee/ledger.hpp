// A private run's ledger file, which covers every step whose results are in the folder or were
// printed.
#pragma once

#include "privacy/phases.hpp"
#include "training/steps/workload.hpp"

namespace tenon::training {

// The ledger of a run that has made `steps` steps. Nothing has been printed or written of the last
// `unreleased`, unless it is a checkpoint.
std::string ledger_json(const Workload& work, int64_t steps, int64_t unreleased);

// What a resumed run must count: the steps of its checkpoint, whose ledger is `saved`, and any
// later ones that were released. Fails unless the file covers the checkpoint.
privacy::Phases read_spent(const std::string& path, const privacy::Phases& saved);

}  // namespace tenon::training
