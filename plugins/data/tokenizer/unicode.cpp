#include "tokenizer/unicode.hpp"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <vector>

namespace tenon::data::tokenizer {
namespace {

int combining_class(int32_t code) { return utf8proc_get_property(code)->combining_class; }

// utf8proc's own ordering takes quadratic time in a run of marks.
void order_marks(std::vector<int32_t>& codes) {
  for (auto end = codes.begin(); end != codes.end();) {
    const auto start = std::find_if(end, codes.end(), combining_class);
    end = std::find_if_not(start, codes.end(), combining_class);
    if (end - start > 1) std::ranges::stable_sort(start, end, {}, combining_class);
  }
}

std::string map_text(std::string_view text, int flags) {
  const auto options = static_cast<utf8proc_option_t>(UTF8PROC_STABLE | flags);
  std::vector<int32_t> codes;
  codes.reserve(text.size());
  // Unicode promises that no character has more parts.
  std::array<int32_t, 18> parts{};
  each_character(text, [&](int32_t code) {
    const auto count = utf8proc_decompose_char(code, parts.data(), parts.size(), options, nullptr);
    std::copy_n(parts.begin(), std::min(count, std::ssize(parts)), std::back_inserter(codes));
  });
  order_marks(codes);
  if ((flags & UTF8PROC_COMPOSE) != 0)
    codes.resize(utf8proc_normalize_utf32(codes.data(), std::ssize(codes), options));
  std::string normal;
  normal.reserve(text.size());
  for (const int32_t code : codes) append_character(code, normal);
  return normal;
}

}  // namespace

std::string_view first_character(std::string_view text) {
  size_t end = 1;
  while (end < text.size() && continues_character(text[end])) ++end;
  return text.substr(0, end);
}

std::string_view last_character(std::string_view text) {
  size_t start = text.empty() ? 0 : text.size() - 1;
  while (start > 0 && continues_character(text[start])) --start;
  return text.substr(start);
}

int32_t decode_character(std::string_view character) {
  constexpr int32_t kReplacement = 0xFFFD;
  int32_t code = -1;
  utf8proc_iterate(reinterpret_cast<const uint8_t*>(character.data()), std::ssize(character),
                   &code);
  return code < 0 ? kReplacement : code;
}

void append_character(int32_t code, std::string& text) {
  if (code < 0x80) {
    text.push_back(static_cast<char>(code));
    return;
  }
  std::array<char, 4> bytes{};
  text.append(bytes.data(), utf8proc_encode_char(code, reinterpret_cast<uint8_t*>(bytes.data())));
}

bool is_white_space(int32_t code) {
  if (code < 0xA0) return code == ' ' || (code >= '\t' && code <= '\r') || code == 0x85;
  const utf8proc_category_t category = utf8proc_category(code);
  return category >= UTF8PROC_CATEGORY_ZS && category <= UTF8PROC_CATEGORY_ZP;
}

std::string_view without_leading_space(std::string_view text) {
  while (!text.empty() && is_white_space(decode_character(text))) {
    text.remove_prefix(first_character(text).size());
  }
  return text;
}

std::string_view without_trailing_space(std::string_view text) {
  while (!text.empty() && is_white_space(decode_character(last_character(text)))) {
    text.remove_suffix(last_character(text).size());
  }
  return text;
}

std::string normal_form(std::string_view text, bool compose, bool compatible) {
  return map_text(
      text, (compose ? UTF8PROC_COMPOSE : UTF8PROC_DECOMPOSE) | (compatible ? UTF8PROC_COMPAT : 0));
}

std::string caseless_form(std::string_view text) {
  return map_text(text, UTF8PROC_COMPOSE | UTF8PROC_COMPAT | UTF8PROC_CASEFOLD | UTF8PROC_IGNORE);
}

}  // namespace tenon::data::tokenizer
