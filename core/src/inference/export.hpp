// A saved model as the bytes of an ONNX file.
#pragma once

#include "inference/saved_model.hpp"

namespace tenon::inference {

// It ends at the embeddings of `layer`, unless that is empty.
std::string export_model(const SavedModel& saved, const std::string& layer);

}  // namespace tenon::inference
