// The checkpoint file: a fixed prefix, a JSON header, the states' bytes, and a checksum of all
// that.
#pragma once

#include <map>

#include "base/run_files/history.hpp"
#include "tenon/plugin.hpp"

namespace tenon::runs {

using NamedTexts = std::map<std::string, std::string>;

struct Checkpoint {
  NamedTexts settings;  // the resolved recipe, by dotted key
  std::string data_hash;
  History history;
  std::vector<PrivacyPhase> ledger;  // empty unless the run is private
  NamedTexts states;                 // their bytes
  std::string frozen_hash;           // of the weights that are kept apart; empty if there are none
  std::string best_weights;          // a safetensors file without those, or empty
};

// Replaces the file atomically. Only its owner can read a private run's.
void write_checkpoint(const std::string& path, const Checkpoint& checkpoint);
// Reads no more than the prefix of a file whose size is not the one that it claims.
Checkpoint read_checkpoint(const std::string& path);
// Takes any bytes. `name` is for the errors.
Checkpoint parse_checkpoint(std::string_view bytes, const std::string& name);

}  // namespace tenon::runs
