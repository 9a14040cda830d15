#include "tokenizer/normalizer.hpp"

#include <utf8proc.h>

#include <map>

#include "text/text_file.hpp"
#include "tokenizer/unicode.hpp"

namespace tenon::data::tokenizer {
namespace {

// `respell(code, result)` appends what a character becomes.
template <class Respell>
void map_characters(std::string& text, const Respell& respell) {
  std::string result;
  result.reserve(text.size());
  each_character(text, [&](int32_t code) { respell(code, result); });
  text = std::move(result);
}

bool is_control(int32_t code) {
  if (code == '\t' || code == '\n' || code == '\r') return false;
  const utf8proc_category_t category = utf8proc_category(code);
  return category >= UTF8PROC_CATEGORY_CC && category <= UTF8PROC_CATEGORY_CO;
}

// Drops control characters and U+FFFD, and makes all white space plain.
void clean(std::string& text) {
  if (std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~'; })) return;
  map_characters(text, [](int32_t code, std::string& result) {
    if (code == 0xFFFD || is_control(code)) return;
    append_character(is_white_space(code) ? ' ' : code, result);
  });
}

// These are the ranges of Hugging Face's library, which leave out the start of Extension E.
bool is_ideograph(int32_t code) {
  constexpr auto kRanges = std::to_array<std::pair<int32_t, int32_t>>({{0x3400, 0x4DBF},
                                                                       {0x4E00, 0x9FFF},
                                                                       {0xF900, 0xFAFF},
                                                                       {0x20000, 0x2A6DF},
                                                                       {0x2A700, 0x2B81F},
                                                                       {0x2B920, 0x2CEAF},
                                                                       {0x2F800, 0x2FA1F}});
  return std::ranges::any_of(
      kRanges, [&](const auto& range) { return code >= range.first && code <= range.second; });
}

void space_ideographs(std::string& text) {
  if (is_ascii(text)) return;
  map_characters(text, [](int32_t code, std::string& result) {
    const bool stands_alone = is_ideograph(code);
    if (stands_alone) result += ' ';
    append_character(code, result);
    if (stands_alone) result += ' ';
  });
}

// Of the categories Mn, Mc and Me, drops those up to `last`.
template <utf8proc_category_t last>
void drop_marks(std::string& text) {
  if (is_ascii(text)) return;
  map_characters(text, [](int32_t code, std::string& result) {
    const utf8proc_category_t category = utf8proc_category(code);
    if (category < UTF8PROC_CATEGORY_MN || category > last) append_character(code, result);
  });
}

void lower_case(std::string& text) {
  if (is_ascii(text)) {
    for (char& c : text) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
    return;
  }
  map_characters(text, [](int32_t code, std::string& result) {
    append_character(utf8proc_tolower(code), result);
    // The dotted capital I is the one letter that becomes two characters.
    if (code == 0x130) append_character(0x307, result);
  });
}

template <bool compose, bool compatible>
void to_form(std::string& text) {
  if (!is_ascii(text)) text = normal_form(text, compose, compatible);
}

void strip_left(std::string& text) { text = std::string(without_leading_space(text)); }
void strip_right(std::string& text) { text.resize(without_trailing_space(text).size()); }

}  // namespace

Normalizer::Normalizer(const Json& part) {
  for (const Json* step : steps_of(part, "normalizers")) add(*step);
}

void Normalizer::add(const Json& step) {
  const std::map<std::string, void (*)(std::string&)> plain{
      {"NFD", to_form<false, false>}, {"NFKD", to_form<false, true>},
      {"NFC", to_form<true, false>},  {"NFKC", to_form<true, true>},
      {"Lowercase", lower_case},      {"StripAccents", drop_marks<UTF8PROC_CATEGORY_ME>}};
  const auto flag = [&](const char* key) { return step.at(key).get<bool>(); };
  const std::string& type = type_of(step);
  if (plain.contains(type)) {
    steps_.push_back(plain.at(type));
  } else if (type == "Strip") {
    if (flag("strip_left")) steps_.push_back(strip_left);
    if (flag("strip_right")) steps_.push_back(strip_right);
  } else if (type == "BertNormalizer") {
    if (flag("clean_text")) steps_.push_back(clean);
    if (flag("handle_chinese_chars")) steps_.push_back(space_ideographs);
    if (flag(is_set(step, "strip_accents") ? "strip_accents" : "lowercase")) {
      steps_.push_back(plain.at("NFD"));
      steps_.push_back(drop_marks<UTF8PROC_CATEGORY_MN>);
    }
    if (flag("lowercase")) steps_.push_back(lower_case);
  } else {
    refuse_type(type);
  }
}

std::string Normalizer::operator()(std::string_view text) const {
  std::string result(text);
  for (const auto step : steps_) step(result);
  return result;
}

}  // namespace tenon::data::tokenizer
