// WordPiece takes the longest token that starts a word, and then the longest that continues it:
// "unaffable" becomes "un", "##aff" and "##able". If that fails, the whole word is unknown.
#include "tenon/base.hpp"
#include "tokenizer/model.hpp"
#include "tokenizer/unicode.hpp"

namespace tenon::data::tokenizer {
namespace {

class WordPiece {
 public:
  WordPiece(const Json& part, const Vocabulary& vocabulary)
      : starts_(vocabulary),
        unknown_(vocabulary.at(string_of(part.at("unk_token")), "the 'unk_token'")) {
    const Json& most = part.at("max_input_chars_per_word");
    require(most.is_number_unsigned(), "'max_input_chars_per_word' must be a whole number");
    most_characters_ = most.get<size_t>();
    const std::string& prefix = string_of(part.at("continuing_subword_prefix"));
    for (const auto& [spelling, id] : vocabulary) {
      longest_ = std::max(longest_, spelling.size());
      if (spelling.starts_with(prefix)) continuations_.add(spelling.substr(prefix.size()), id);
    }
  }

  void operator()(std::string_view word, Ids& ids) const {
    const size_t before = ids.size();
    const size_t characters = word.size() - std::ranges::count_if(word, continues_character);
    bool is_known = characters <= most_characters_;
    while (is_known && !word.empty()) {
      is_known = take_longest(word, ids.size() == before ? starts_ : continuations_, ids);
    }
    if (is_known) return;
    ids.resize(before);
    ids.push_back(unknown_);
  }

 private:
  bool take_longest(std::string_view& rest, const Vocabulary& pieces, Ids& ids) const {
    for (size_t bytes = std::min(rest.size(), longest_); bytes > 0; --bytes) {
      if (const std::optional<int32_t> id = pieces.find(rest.substr(0, bytes))) {
        ids.push_back(*id);
        rest.remove_prefix(bytes);
        return true;
      }
    }
    return false;
  }

  Vocabulary starts_;
  Vocabulary continuations_;  // without their prefix
  int32_t unknown_;
  size_t most_characters_ = 0;
  size_t longest_ = 0;  // in bytes
};

}  // namespace

Model read_word_piece(const Json& part, const Vocabulary& vocabulary) {
  return WordPiece(part, vocabulary);
}

}  // namespace tenon::data::tokenizer
