// Labels such as 0 and 90, or 1 to 26, which look like class numbers but are names.
#pragma once

#include "training/steps/task.hpp"

namespace tenon::training {

// Makes the labels the names of classes, if they cannot be the model's class numbers but there is
// one for each of its outputs, or its new head or starter is yet to be sized. Gives whether it did.
// A private run may not look.
bool name_sparse_labels(tenon_context* context, Task& task, bool has_starter);

}  // namespace tenon::training
