// Training on a data file or folder that is given in a recipe's place.
#pragma once

#include "job.hpp"

namespace tenon::app {

// Whether it is a folder, or is named as a data file. A shipped recipe's name comes first.
bool is_data(const std::string& operand, const Arguments& arguments);
// It has only [data] and what the flags set, so the core adds a starter.
Recipe recipe_for_data(const std::string& path, const Arguments& arguments);
// Like `prepare`. An error that names a key of [data] also says how to give it.
Trainer prepare_for_data(const Context& context, const Recipe& recipe,
                         const TrainerOptions& options);
// For visits.csv, the first of runs/visits, runs/visits-2 and so on that no job has used.
std::string new_run_folder(const std::string& path);

}  // namespace tenon::app
