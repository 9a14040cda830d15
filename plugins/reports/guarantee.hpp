#pragma once

#include <nlohmann/json.hpp>

namespace tenon::reports {

// As HTML, from run.json. Empty for a run that has neither a guarantee nor an audit.
std::string guarantee_section(const nlohmann::ordered_json& summary);

}  // namespace tenon::reports
