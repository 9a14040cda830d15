// A text's words as tokens, with no vocabulary to learn: each word is hashed.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace tenon::data {

// Both append tokens below `vocabulary`, and stop once `tokens` has `enough`.

// Words by Unicode's rules, in the normal form NFKC and with their case folded.
void append_words(uint32_t vocabulary, std::string_view text, size_t enough,
                  std::vector<int32_t>& tokens);
// The words of Tenon 1.0: runs of letters, digits and apostrophes, in lower case.
void append_letter_runs(uint32_t vocabulary, std::string_view text, size_t enough,
                        std::vector<int32_t>& tokens);

}  // namespace tenon::data
