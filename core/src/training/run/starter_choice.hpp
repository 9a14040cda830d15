// Which starter suits the data of a recipe that has no model.
#pragma once

#include "recipe/starter.hpp"
#include "training/steps/task.hpp"

namespace tenon::training {

// For a private job, no row has a say in it.
recipe::Starter choose_starter(const Task& task);

}  // namespace tenon::training
