// Regular expressions over UTF-8.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

struct pcre2_real_code_8;  // NOLINT(readability-identifier-naming)

namespace tenon::data::tokenizer {

// What Unicode's regular expressions mean by \s and \w, to go between brackets. PCRE2's own differ.
inline const std::string kSpaces = R"(\t-\r\x85\p{Z})";
inline const std::string kWordCharacters =
    R"(\p{L}\p{M}\p{Nd}\p{Nl}\p{Pc}\x{200C}\x{200D}\x{24B6}-\x{24E9})"
    R"(\x{1F130}-\x{1F149}\x{1F150}-\x{1F169}\x{1F170}-\x{1F189})";

class Pattern {
 public:
  // In PCRE2's syntax. One that can match an empty text is refused.
  explicit Pattern(const std::string& expression);
  static Pattern literal(std::string_view spelling);
  // In the syntax of Oniguruma, as files have it. What PCRE2 would read otherwise is refused.
  static Pattern from_file(std::string_view expression);

  // Visits the matches and the stretches between them in order, while `visit` returns true.
  // Gives whether it came to the end.
  using Visit = std::function<bool(std::string_view stretch, bool is_match)>;
  bool scan(std::string_view subject, const Visit& visit) const;
  bool occurs_in(std::string_view subject) const;

 private:
  std::shared_ptr<pcre2_real_code_8> code_;
};

}  // namespace tenon::data::tokenizer
