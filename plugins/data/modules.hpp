#pragma once

#include "decode/decode.hpp"

namespace tenon::data {

// Loads libtenon_decode.so at its first use.
const Decoders& decoders();

}  // namespace tenon::data
