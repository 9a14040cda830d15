// Hands a saved model to an exporter.
#pragma once

#include "inference/saved_model.hpp"
#include "tenon/model.h"

namespace tenon::inference {

void export_model(const SavedModel& saved, const tenon_export_options& options);
// As tenon_model_export_name.
const std::string& export_name(const SavedModel& saved, const char* format);

}  // namespace tenon::inference
