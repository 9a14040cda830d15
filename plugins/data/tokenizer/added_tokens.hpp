// The "added_tokens" of a tokenizer.json, such as [MASK], which are found before a text is split.
#pragma once

#include <bitset>
#include <optional>
#include <unordered_map>

#include "tokenizer/parts.hpp"
#include "tokenizer/pattern.hpp"

namespace tenon::data::tokenizer {

struct AddedToken {
  int32_t id;
  bool single_word;  // it does not count within a word
  bool lstrip;       // it takes the white space before it
  bool rstrip;       // and that after it
};

class AddedTokens {
 public:
  void add(std::string_view spelling, const AddedToken& token);

  // Appends the tokens that `text` spells, the longest where several start together. `between`
  // gets each stretch that is left, in its turn, and returns whether to go on. So does this.
  using Between = std::function<bool(std::string_view stretch)>;
  bool split(std::string_view text, Ids& ids, const Between& between) const;

 private:
  // With its length. Null if none starts the text.
  std::pair<const AddedToken*, size_t> longest_at(std::string_view text) const;

  // A trie. An edge's key is 256 times its node, plus its byte.
  std::vector<std::optional<AddedToken>> nodes_{1};
  std::unordered_map<size_t, size_t> edges_;
  std::bitset<256> first_bytes_;
  std::optional<Pattern> word_character_;
};

}  // namespace tenon::data::tokenizer
