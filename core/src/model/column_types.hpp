// The types of a run's columns, as its run.json keeps them for reading new rows.
#pragma once

#include <nlohmann/json.hpp>

#include "data/split.hpp"

namespace tenon::model {

// Keys of the summary's "data".
nlohmann::ordered_json describe_columns(const Split& split);
// Each column has one row, and no source.
Split parse_columns(const nlohmann::json& data, bool with_targets);

}  // namespace tenon::model
