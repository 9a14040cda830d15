// Deciding whether a folder's checkpoint belongs to the job in hand.
#pragma once

#include "training/run/trainer.hpp"

namespace tenon::training {

// Before the data is loaded: whether the folder holds steps of a private run by Tenon 1.0.
bool has_older_steps(const runs::RunFolder& folder);

// Likewise before: has the files read by the rules that the folder's run began with.
void resume_reading(tenon_trainer& trainer);

// Once the data is loaded: reads the checkpoint, if there is one, and refuses another recipe or
// other data. Gives what the run has spent, if it is private.
privacy::Spent find_checkpoint(tenon_trainer& trainer);

// Once the mechanism is planned: takes out of the checkpoint's history what must not be released.
void redact_history(tenon_trainer& trainer);

// Once the programs are prepared: refuses states or a place that don't fit them.
void check_checkpoint(const tenon_trainer& trainer);

}  // namespace tenon::training
