// The JSON that a run stores and reads back.
#pragma once

#include <functional>
#include <nlohmann/json.hpp>

#include "base/run_files/history.hpp"
#include "tenon/plugin.hpp"

namespace tenon::runs {

// For reading: an ordered object takes quadratic time to parse.
using Record = nlohmann::json;

// Whatever `read` finds missing or of the wrong type becomes an error that names the file.
void read_record(std::string_view json, const std::string& name,
                 const std::function<void(const Record&)>& read);
// As that, for a whole file that states its format and version.
void read_record_file(const std::string& path, const char* format, uint64_t version,
                      const std::function<void(const Record&)>& read);
void require_version(uint64_t found, uint64_t known, const std::string& name);

// These three are for `read`.
int64_t count_of(const Record& number);
History parse_history(const Record& history);
std::vector<PrivacyPhase> parse_phases(const Record& phases);

Record describe_history(const History& history);
Record describe_curves(const std::vector<Curve>& curves);
Record describe_phases(const std::vector<PrivacyPhase>& phases);

}  // namespace tenon::runs
