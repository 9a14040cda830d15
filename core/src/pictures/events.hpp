// A TensorBoard event file: one record for each epoch, whose number is the step.
#pragma once

#include "pictures/epoch.hpp"

namespace tenon::pictures {

// Afterwards the file holds exactly these epochs, whatever a killed run left in it. Records that
// were right keep their times and places, so that a reader that is following the file can go on.
// New records get `time`, in seconds since 1970. If that is 0, all records get it.
void write_events(const std::string& path, const std::vector<Epoch>& epochs, double time);
void append_events(const std::string& path, const std::vector<Epoch>& epochs, double time);

}  // namespace tenon::pictures
