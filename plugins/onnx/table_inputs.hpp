// The nodes that make a model's encoded inputs of a table's columns, as the source "table" does.
#pragma once

#include "document.hpp"

namespace tenon::onnx {

// `data` is the JSON of [data]. Defines `encoded`, and each embedded column by its own name. Gives
// a port for each of the table's columns.
std::vector<Port> encode_table(Document& document, const std::string& data,
                               const std::string& encoded);

}  // namespace tenon::onnx
