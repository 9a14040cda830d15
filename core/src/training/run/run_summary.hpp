// What run.json holds. For a private job, that is only what is safe to share.
#pragma once

#include "training/run/trainer.hpp"

namespace tenon::training {

// `saved` and `best` are those of the latest checkpoint, and `attempts` the earlier processes'.
runs::Json summarise(const tenon_trainer& trainer, const runs::History& saved,
                     const runs::Best& best, runs::Json attempts, const std::string& error);

// A line of metrics.jsonl, which for a private job holds only what is safe to share.
runs::Json shareable_epoch(const runs::Epoch& epoch, double seconds_before, const Task& task);

}  // namespace tenon::training
