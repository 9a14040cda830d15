// The "post_processor" of a tokenizer.json, as it applies to a single text.
#pragma once

#include "tokenizer/parts.hpp"
#include "tokenizer/tokenizer.hpp"

namespace tenon::data::tokenizer {

Marks read_marks(const Json& part);

}  // namespace tenon::data::tokenizer
