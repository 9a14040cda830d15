// A TensorBoard event file: one record for each epoch, whose number is the step.
#pragma once

#include "tenon/report.hpp"

namespace tenon::reports {

// TensorBoard takes any name with "tfevents" in it.
constexpr const char* kEventsFile = "events.out.tfevents.tenon";

// Afterwards the file holds exactly the run's epochs, whatever a killed run left in it. Records
// that were right keep their times and places, so that a reader that is following the file can go
// on.
void log_events(RunReport run);

}  // namespace tenon::reports
