// The "model" of a tokenizer.json, which turns a word into tokens.
#pragma once

#include <functional>
#include <optional>
#include <unordered_map>

#include "tokenizer/parts.hpp"

namespace tenon::data::tokenizer {

// Tokens' ids by their spellings.
class Vocabulary {
 public:
  Vocabulary() = default;
  explicit Vocabulary(const Json& vocab);

  void add(std::string spelling, int32_t id) { ids_.insert_or_assign(std::move(spelling), id); }
  std::optional<int32_t> find(std::string_view spelling) const;
  // The error calls a missing token `what`.
  int32_t at(std::string_view spelling, const char* what) const;

  auto begin() const { return ids_.begin(); }
  auto end() const { return ids_.end(); }
  size_t size() const { return ids_.size(); }

 private:
  struct Hash : std::hash<std::string_view> {
    using is_transparent = void;
  };

  std::unordered_map<std::string, int32_t, Hash, std::equal_to<>> ids_;
};

// Appends a word's tokens. It keeps no state, so any thread may call it.
using Model = std::function<void(std::string_view word, Ids& ids)>;

Model read_word_piece(const Json& part, const Vocabulary& vocabulary);
Model read_byte_pairs(const Json& part, const Vocabulary& vocabulary);

}  // namespace tenon::data::tokenizer
