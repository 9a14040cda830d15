#pragma once

#include <vector>

#include "decode/decode.hpp"

namespace tenon::data {

// Loads libtenon_decode.so at its first use.
const Decoders& decoders();

// As tenon_find_words. Loads libtenon_words.so at its first use.
void find_words(std::string_view text, std::vector<std::string_view>& words);

}  // namespace tenon::data
