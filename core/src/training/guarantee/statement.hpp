// What a private run says about itself. None of it depends on the data, apart from a sample rate
// that was derived from the number of rows.
#pragma once

#include <nlohmann/json.hpp>

#include "training/steps/workload.hpp"

namespace tenon::training {

// The guarantee of the whole run, whose epsilon is given: the report's "privacy" object.
nlohmann::ordered_json describe_guarantee(const Workload& work, double epsilon);

// The same as a Markdown page.
std::string statement_page(const Workload& work, double epsilon);

}  // namespace tenon::training
