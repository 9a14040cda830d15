// A comparison's JSON as the tables and sentences that the terminal and the page both show.
#pragma once

#include "html.hpp"
#include "job.hpp"

namespace tenon::app {

struct ComparisonPart {
  std::string title;
  reports::Table table;  // may be empty
  Words sentences;
};

// With no `metrics`, it shows all but those of single classes.
std::vector<ComparisonPart> comparison_parts(const Json& comparison, Words metrics);

}  // namespace tenon::app
