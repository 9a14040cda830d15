// A pretrained model that is opened by its name or folder, in place of a run.
#pragma once

#include "data/dataset.hpp"

namespace tenon::inference {

// Whether `name` is such a model, and no run or mistyped path to one.
bool is_pretrained(const Registry& registry, const std::string& name);

// A job that has only a model and the way to read its samples.
recipe::Job resolve_pretrained(const Registry& registry, const std::string& name);

// The types and names that a run would have stored.
Data data_facts(const recipe::Pretrained& model);

}  // namespace tenon::inference
