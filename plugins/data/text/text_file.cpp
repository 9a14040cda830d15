#include "text/text_file.hpp"

#include <locale>

#include "stored_file.hpp"
#include "tenon/base.hpp"

namespace tenon::data {
namespace {

constexpr uint64_t kMaxBytes = uint64_t{4} << 30;
constexpr std::string_view kNoBreakSpace = "\xC2\xA0";

const auto& utf8() {
  static const auto& codec =
      std::use_facet<std::codecvt<char32_t, char8_t, std::mbstate_t>>(std::locale::classic());
  return codec;
}

const char8_t* units(std::string_view text) {
  return reinterpret_cast<const char8_t*>(text.data());
}

void unify_line_ends(std::string& content) {
  size_t kept = content.find('\r');
  if (kept == std::string::npos) return;
  for (size_t i = kept; i < content.size(); ++i) {
    if (content[i] == '\r' && content[i + 1] == '\n') continue;
    content[kept++] = content[i] == '\r' ? '\n' : content[i];
  }
  content.resize(kept);
}

bool is_space(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }

}  // namespace

bool is_ascii(std::string_view text) {
  unsigned char bits = 0;
  for (const char byte : text) bits |= byte;
  return bits < 0x80;
}

bool is_utf8(std::string_view text) {
  if (text.find('\0') != std::string_view::npos) return false;
  // Most lines are ASCII, which is far quicker to see than to decode.
  if (is_ascii(text)) return true;
  std::mbstate_t state{};
  const auto valid = utf8().length(state, units(text), units(text) + text.size(), text.size());
  return static_cast<uint32_t>(valid) == text.size();
}

std::string read_text(const std::string& path, Discretion discretion, const std::string& shown) {
  std::string content = read_bytes(path, kMaxBytes, discretion, shown);
  if (content.starts_with(kByteOrderMark)) content.erase(0, kByteOrderMark.size());
  unify_line_ends(content);
  std::string_view rest = content;
  for (int64_t line = 1; !rest.empty(); ++line) {
    require(is_utf8(take_line(rest)), shown.empty() ? path : shown, ":", line, ": ", kNotUtf8);
  }
  return content;
}

std::string_view take_line(std::string_view& rest) {
  const std::string_view line = rest.substr(0, rest.find('\n'));
  rest.remove_prefix(std::min(rest.size(), line.size() + 1));
  return line;
}

char32_t take_character(std::string_view& rest) {
  std::mbstate_t state{};
  char32_t character = 0;
  char32_t* written = nullptr;
  const char8_t* next = nullptr;
  utf8().in(state, units(rest), units(rest) + rest.size(), next, &character, &character + 1,
            written);
  rest.remove_prefix(std::max<ptrdiff_t>(1, next - units(rest)));
  return character;
}

std::string to_utf8(const std::u32string& characters) {
  std::u8string encoded(characters.size() * 4, 0);
  std::mbstate_t state{};
  const char32_t* next = nullptr;
  char8_t* end = nullptr;
  utf8().out(state, characters.data(), characters.data() + characters.size(), next, encoded.data(),
             encoded.data() + encoded.size(), end);
  return {encoded.data(), end};
}

std::string_view trim(std::string_view text) {
  while (!text.empty() && (is_space(text.front()) || text.starts_with(kNoBreakSpace))) {
    text.remove_prefix(is_space(text.front()) ? 1 : kNoBreakSpace.size());
  }
  while (!text.empty() && (is_space(text.back()) || text.ends_with(kNoBreakSpace))) {
    text.remove_suffix(is_space(text.back()) ? 1 : kNoBreakSpace.size());
  }
  return text;
}

std::string fold_name(std::string_view name) {
  std::string folded(trim(name));
  for (char& c : folded) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return folded;
}

std::string excerpt(std::string_view text) {
  constexpr int kShown = 60;
  std::string_view rest = text;
  for (int count = 0; count < kShown && !rest.empty(); ++count) take_character(rest);
  std::string shown(text.substr(0, text.size() - rest.size()));
  std::ranges::replace_if(shown, [](unsigned char c) { return c < ' '; }, ' ');
  return "'" + shown + (rest.empty() ? "'" : "...'");
}

}  // namespace tenon::data
