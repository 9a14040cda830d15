// Word boundaries by Unicode's Annex 29. For Thai, Lao, Khmer, Burmese and Katakana, ICU adds its
// dictionaries. It has one for Chinese and Japanese too, which is kept from their ideographs and
// Hiragana: hashed into a small vocabulary, single characters are learned from far fewer rows.
#include "words/words.hpp"

#include <unicode/ubrk.h>
#include <unicode/uchar.h>
#include <unicode/uscript.h>
#include <unicode/utf8.h>

#include <memory>
#include <stdexcept>
#include <string>

namespace {

void check_icu(UErrorCode status) {
  if (status <= U_ZERO_ERROR) return;
  throw std::runtime_error(std::string("ICU cannot find words: ") + u_errorName(status));
}

bool stands_alone(UChar32 code) {
  constexpr UChar32 kFirstOfThem = 0x3005;
  if (code < kFirstOfThem) return false;
  UErrorCode status = U_ZERO_ERROR;
  return u_hasBinaryProperty(code, UCHAR_IDEOGRAPHIC) != 0 ||
         uscript_getScript(code, &status) == USCRIPT_HIRAGANA;
}

void append_segments(std::string_view text, std::vector<std::string_view>& words) {
  if (text.empty()) return;
  UErrorCode status = U_ZERO_ERROR;
  // The root locale, so that the machine's settings change no word.
  thread_local const std::unique_ptr<UBreakIterator, void (*)(UBreakIterator*)> kBreaks(
      ubrk_open(UBRK_WORD, "", nullptr, 0, &status), ubrk_close);
  UText view = UTEXT_INITIALIZER;
  const std::unique_ptr<UText, UText* (*)(UText*)> opened(
      utext_openUTF8(&view, text.data(), static_cast<int64_t>(text.size()), &status), utext_close);
  check_icu(kBreaks == nullptr ? U_MISSING_RESOURCE_ERROR : status);
  ubrk_setUText(kBreaks.get(), opened.get(), &status);
  check_icu(status);
  for (int32_t start = 0, end = 0; (end = ubrk_next(kBreaks.get())) != UBRK_DONE; start = end) {
    const std::string_view segment = text.substr(start, end - start);
    if (ubrk_getRuleStatus(kBreaks.get()) >= UBRK_WORD_NONE_LIMIT) words.push_back(segment);
  }
}

}  // namespace

void tenon_find_words(std::string_view text, std::vector<std::string_view>& words) {
  const auto* bytes = reinterpret_cast<const uint8_t*>(text.data());
  size_t done = 0;
  for (size_t start = 0, end = 0; start < text.size(); start = end) {
    UChar32 code = 0;
    U8_NEXT_UNSAFE(bytes, end, code);
    if (!stands_alone(code)) continue;
    append_segments(text.substr(done, start - done), words);
    words.push_back(text.substr(start, end - start));
    done = end;
  }
  append_segments(text.substr(done), words);
}
