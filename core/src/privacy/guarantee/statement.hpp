// What a private run says about itself. None of it depends on the rows, but for their noisy count.
#pragma once

#include <nlohmann/json.hpp>

#include "base/safetensors.hpp"
#include "privacy/guarantee/budget.hpp"

namespace tenon::privacy {

// The guarantee of the whole run: the report's "privacy" object.
nlohmann::ordered_json describe_guarantee(const Mechanism& mechanism, Budget& budget);

// The same as a Markdown page.
std::string statement_page(const Mechanism& mechanism, Budget& budget);

// What a weights file says of it. `budget` is null in a plain run.
files::Metadata weights_metadata(Budget* budget);

}  // namespace tenon::privacy
