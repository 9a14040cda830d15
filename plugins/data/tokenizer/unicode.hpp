// Characters of valid UTF-8 text, and their Unicode properties.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace tenon::data::tokenizer {

inline bool continues_character(char byte) { return (byte & 0xC0) == 0x80; }

// The bytes of the first or the last character. Empty if the text is.
std::string_view first_character(std::string_view text);
std::string_view last_character(std::string_view text);

int32_t decode_character(std::string_view character);
void append_character(int32_t code, std::string& text);

// Calls `visit` with each character's code point.
template <class Visit>
void each_character(std::string_view text, const Visit& visit) {
  while (!text.empty()) {
    const auto byte = static_cast<unsigned char>(text.front());
    const size_t bytes = byte < 0x80 ? 1 : first_character(text).size();
    visit(byte < 0x80 ? byte : decode_character(text));
    text.remove_prefix(bytes);
  }
}

// By the property White_Space.
bool is_white_space(int32_t code);
std::string_view without_leading_space(std::string_view text);
std::string_view without_trailing_space(std::string_view text);

// NFD, or with `compose` NFC. With `compatible`, NFKD or NFKC.
std::string normal_form(std::string_view text, bool compose, bool compatible);
// NFKC with the case folded, and without invisible characters such as the soft hyphen.
std::string caseless_form(std::string_view text);

}  // namespace tenon::data::tokenizer
