// The signals that ask a run to save itself and stop, or that end it.
#pragma once

namespace tenon::app {

// SIGTERM, SIGUSR1 and SIGINT. A second SIGINT ends the process at once.
void catch_stop_signals();
// The name of the latest, or null.
const char* stop_signal();

// Reading past the end of a mapped file then ends the process with a message.
void explain_bus_errors();

}  // namespace tenon::app
