#include "text/hashed_words.hpp"

#include <array>
#include <locale>

#include "modules.hpp"
#include "text/text_file.hpp"
#include "tokenizer/unicode.hpp"

namespace tenon::data {
namespace {

// FNV-1a. Trained weights depend on it, so it must never change.
constexpr uint32_t kHashStart = 2166136261;
constexpr uint32_t kHashPrime = 16777619;
constexpr wchar_t kCurlyApostrophe = 0x2019;
// Text without a space is cut into pieces of this size, which bounds the work on each.
constexpr size_t kMostPieceBytes = 1 << 16;

constexpr auto kAsciiLetters = [] {
  std::array<char, 128> letters{};
  for (char c = 'a'; c <= 'z'; ++c) letters[c] = letters[c - 'a' + 'A'] = c;
  for (char c = '0'; c <= '9'; ++c) letters[c] = c;
  letters['\''] = '\'';
  return letters;
}();

char32_t take_wide_letter(std::string_view& rest) {
  static const std::locale unicode("C.UTF-8");
  const auto character = static_cast<wchar_t>(take_character(rest));
  if (character == kCurlyApostrophe) return '\'';
  return std::isalnum(character, unicode) ? std::tolower(character, unicode) : 0;
}

// Takes a character off `rest`. Gives it in lower case if it belongs in a word, and otherwise zero.
char32_t take_letter(std::string_view& rest) {
  const auto byte = static_cast<unsigned char>(rest.front());
  if (byte >= kAsciiLetters.size()) return take_wide_letter(rest);
  rest.remove_prefix(1);
  return kAsciiLetters[byte];
}

bool is_ascii_alphanumeric(char c) {
  const auto byte = static_cast<unsigned char>(c);
  return byte < kAsciiLetters.size() && kAsciiLetters[byte] != 0 && c != '\'';
}

// No word has a space or a control character in it.
bool ends_piece(char c) { return static_cast<unsigned char>(c) <= ' '; }

// ASCII punctuation is part of a word only between letters or digits, but for the underscore.
bool is_outer_punctuation(char c) {
  return static_cast<unsigned char>(c) < kAsciiLetters.size() && !is_ascii_alphanumeric(c) &&
         c != '_';
}

// Takes what lies between two spaces off `rest`, and gives it without the punctuation around it.
std::string_view take_piece(std::string_view& rest) {
  while (!rest.empty() && is_outer_punctuation(rest.front())) rest.remove_prefix(1);
  const std::string_view start = rest.substr(0, kMostPieceBytes);
  size_t end = std::ranges::find_if(start, ends_piece) - start.begin();
  while (end < rest.size() && tokenizer::continues_character(rest[end])) ++end;
  std::string_view piece = rest.substr(0, end);
  rest.remove_prefix(end);
  while (!piece.empty() && is_outer_punctuation(piece.back())) piece.remove_suffix(1);
  return piece;
}

uint32_t hash_word(std::string_view word) {
  uint32_t hash = kHashStart;
  tokenizer::each_character(word, [&](uint32_t code) {
    if (code >= 'A' && code <= 'Z') code += 'a' - 'A';
    hash = (hash ^ (code == kCurlyApostrophe ? '\'' : code)) * kHashPrime;
  });
  return hash;
}

}  // namespace

void append_words(uint32_t vocabulary, std::string_view text, size_t enough,
                  std::vector<int32_t>& tokens) {
  const auto append = [&](std::string_view word) {
    if (word.empty() || tokens.size() >= enough) return;
    tokens.push_back(static_cast<int32_t>(hash_word(word) % vocabulary));
  };
  std::string composed;
  std::vector<std::string_view> words;
  while (tokens.size() < enough && !text.empty()) {
    std::string_view piece = take_piece(text);
    if (std::ranges::all_of(piece, is_ascii_alphanumeric)) {
      append(piece);
      continue;
    }
    // The dictionaries hold words in NFC, and NFKC would take Thai letters apart.
    if (!is_ascii(piece)) piece = composed = tokenizer::normal_form(piece, true, false);
    words.clear();
    find_words(piece, words);
    for (const std::string_view word : words) {
      is_ascii(word) ? append(word) : append(tokenizer::caseless_form(word));
    }
  }
}

void append_letter_runs(uint32_t vocabulary, std::string_view text, size_t enough,
                        std::vector<int32_t>& tokens) {
  while (tokens.size() < enough && !text.empty()) {
    char32_t letter = take_letter(text);
    if (letter == 0) continue;
    uint32_t hash = kHashStart;
    for (; letter != 0; letter = text.empty() ? 0 : take_letter(text)) {
      hash = (hash ^ letter) * kHashPrime;
    }
    tokens.push_back(static_cast<int32_t>(hash % vocabulary));
  }
}

}  // namespace tenon::data
