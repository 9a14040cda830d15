// Labels such as 0 and 90, or 1 to 26, which look like class numbers but are names.
#pragma once

#include "training/steps/task.hpp"

namespace tenon::training {

// The labels in order, if they cannot be the model's class numbers but there is one for each of its
// outputs, or if its new head or starter is yet to be sized. Else none. A private run may not look.
std::vector<std::string> sparse_labels(tenon_context* context, const Task& task, bool has_starter);

}  // namespace tenon::training
