// Reading UTF-8 text as editors and spreadsheets save it.
#pragma once

#include <string>
#include <string_view>

#include "discretion.hpp"

namespace tenon::data {

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
constexpr const char* kNotUtf8 =
    "this is not UTF-8 text; save the file as UTF-8, or name its encoding with 'encoding' under "
    "[data] or with --encoding, such as \"windows-1252\" or \"utf-16\"";

bool is_ascii(std::string_view text);
// With no zero byte, which is a sign of another encoding.
bool is_utf8(std::string_view text);

// The content without a byte-order mark, and with "\n" for every kind of line end. Errors call the
// file `shown`, if that is given.
std::string read_text(const std::string& path, Discretion discretion = {},
                      const std::string& shown = "");

// Takes the first line and its end off `rest`.
std::string_view take_line(std::string_view& rest);
// Takes the first character off `rest`, which must be valid UTF-8.
char32_t take_character(std::string_view& rest);
// Up to the first that is no character.
std::string to_utf8(const std::u32string& characters);

// Without white space at either end, no-break spaces included.
std::string_view trim(std::string_view text);
// The spelling by which names are compared: trimmed, and with A to Z in lower case.
std::string fold_name(std::string_view name);
// The start of a user's text, in quotes, for a message.
std::string excerpt(std::string_view text);

}  // namespace tenon::data
