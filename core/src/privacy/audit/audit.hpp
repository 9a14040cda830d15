// What the canaries show once a run has ended.
#pragma once

#include <functional>
#include <nlohmann/json.hpp>

#include "privacy/mechanism.hpp"

namespace tenon::privacy {

// Gives the value of the variable with that name.
using ReadVariable = std::function<std::vector<float>(const char* name)>;

// The "audit" object of docs/audit.md, for a run with canaries that has made `steps`.
nlohmann::ordered_json audit_run(const Mechanism& mechanism, int64_t steps,
                                 const ReadVariable& read);

}  // namespace tenon::privacy
