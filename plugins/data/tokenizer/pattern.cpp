#include "tokenizer/pattern.hpp"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "tenon/base.hpp"
#include "text/text_file.hpp"
#include "tokenizer/parts.hpp"

namespace tenon::data::tokenizer {
namespace {

constexpr size_t kMaxPatternBytes = 4096;

std::string pcre_message(int code) {
  std::array<char, 256> message{};
  pcre2_get_error_message(code, reinterpret_cast<PCRE2_UCHAR*>(message.data()), message.size());
  return message.data();
}

template <class T>
auto owned(T* made, void (*release)(T*)) {
  if (made == nullptr) throw std::bad_alloc();
  return std::unique_ptr<T, void (*)(T*)>(made, release);
}

bool is_alphanumeric(char c) {
  return (c >= '0' && c <= '9') || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z');
}

// The start of `rest`, if the two libraries may disagree about it. Else empty.
std::string_view doubtful_syntax(std::string_view rest, bool in_class) {
  const auto starts_with_any = [&](std::initializer_list<std::string_view> starts) {
    return std::ranges::any_of(starts, [&](auto start) { return rest.starts_with(start); });
  };
  if (rest.starts_with('\\') && rest.size() > 1 && is_alphanumeric(rest[1])) {
    const std::string_view agreed = in_class ? "sdDrntf" : "sSdDrntf";
    const bool is_safe =
        agreed.find(rest[1]) != std::string_view::npos || starts_with_any({"\\p{", "\\P{"});
    return rest.substr(0, is_safe ? 0 : 2);
  }
  if (in_class) return rest.substr(0, rest.starts_with("&&") ? 2 : rest.starts_with('[') ? 1 : 0);
  if (starts_with_any({"(?:", "(?i:", "(?=", "(?!", "(?<=", "(?<!", "(?>"})) return {};
  if (starts_with_any({"(?", "[^]"})) return rest.substr(0, 3);
  return rest.substr(0, starts_with_any({"(*", "}+", "{,", "[]"}) ? 2 : 0);
}

}  // namespace

Pattern::Pattern(const std::string& expression) {
  int error = 0;
  size_t place = 0;
  const auto context = owned(pcre2_compile_context_create(nullptr), pcre2_compile_context_free);
  pcre2_set_newline(context.get(), PCRE2_NEWLINE_LF);
  code_ = {pcre2_compile(reinterpret_cast<PCRE2_SPTR>(expression.data()), expression.size(),
                         PCRE2_UTF | PCRE2_UCP | PCRE2_MULTILINE, &error, &place, context.get()),
           pcre2_code_free};
  if (!code_) fail(TENON_ERROR_INPUT, "the pattern is wrong: ", pcre_message(error));
  uint32_t matches_empty = 0;
  pcre2_pattern_info(code_.get(), PCRE2_INFO_MATCHEMPTY, &matches_empty);
  if (matches_empty != 0) refuse("a pattern that can match an empty text");
  // Where the system forbids this, PCRE2 interprets the pattern.
  pcre2_jit_compile(code_.get(), PCRE2_JIT_COMPLETE);
}

Pattern Pattern::literal(std::string_view spelling) {
  std::string expression;
  for (const char c : spelling) {
    if (is_ascii({&c, 1}) && !is_alphanumeric(c)) expression += '\\';
    expression += c;
  }
  return from_file(expression);
}

Pattern Pattern::from_file(std::string_view expression) {
  require(expression.size() <= kMaxPatternBytes, "the pattern is over the limit of ",
          kMaxPatternBytes, " bytes");
  std::string result;
  bool in_class = false;
  for (std::string_view rest = expression; !rest.empty();) {
    const std::string_view doubtful = doubtful_syntax(rest, in_class);
    if (!doubtful.empty()) refuse(excerpt(doubtful) + " in a pattern");
    const bool is_property = rest.starts_with("\\p{") || rest.starts_with("\\P{");
    const std::string_view item =
        rest.substr(0, is_property              ? std::min(rest.find('}'), rest.size()) + 1
                       : rest.starts_with('\\') ? 2
                                                : 1);
    rest.remove_prefix(item.size());
    if (item == "[" || item == "]") in_class = item == "[";
    if (item == "\\s") {
      result += in_class ? kSpaces : text("[", kSpaces, "]");
    } else {
      result += item == "\\S" ? text("[^", kSpaces, "]") : std::string(item);
    }
  }
  return Pattern(result);
}

bool Pattern::scan(std::string_view subject, const Visit& visit) const {
  const auto match = owned(pcre2_match_data_create(1, nullptr), pcre2_match_data_free);
  // A sound pattern takes a few steps for each byte, so no text is too long for it.
  const auto limits = owned(pcre2_match_context_create(nullptr), pcre2_match_context_free);
  pcre2_set_match_limit(limits.get(), std::min<size_t>(UINT32_MAX, 100'000 + 64 * subject.size()));
  const size_t* bounds = pcre2_get_ovector_pointer(match.get());
  for (size_t done = 0; done < subject.size(); done = bounds[1]) {
    const int found =
        pcre2_match(code_.get(), reinterpret_cast<PCRE2_SPTR>(subject.data()), subject.size(), done,
                    PCRE2_NO_UTF_CHECK, match.get(), limits.get());
    if (found == PCRE2_ERROR_NOMATCH) return visit(subject.substr(done), false);
    if (found < 0) {
      fail(TENON_ERROR_INPUT, "the tokenizer's pattern backtracks too much: ", pcre_message(found));
    }
    if (bounds[0] > done && !visit(subject.substr(done, bounds[0] - done), false)) return false;
    if (!visit(subject.substr(bounds[0], bounds[1] - bounds[0]), true)) return false;
  }
  return true;
}

bool Pattern::occurs_in(std::string_view subject) const {
  return !scan(subject, [](std::string_view, bool is_match) { return !is_match; });
}

}  // namespace tenon::data::tokenizer
