// Texts as tokens. A text's tokens depend on that text and on the recipe, and never on other rows.
#pragma once

#include <optional>

#include "tenon/plugin.hpp"
#include "tokenizer/tokenizer.hpp"

namespace tenon::data {

// Their defaults, as TOML.
std::vector<Option> token_options(const char* kind, const char* length, const char* vocabulary);

struct TokenRow {
  int32_t tokens;
  // The first that a language model is to predict, from 1. None is if the row ends before it.
  int32_t first_target;
};

// A row is a text and its completion between the tokenizer's marks, cut to the length. For a
// language model the end token follows, if there is room.
class RowEncoder {
 public:
  RowEncoder(Options options, bool is_language);

  int64_t length() const { return length_; }
  int64_t vocabulary() const { return tokenizer_->vocabulary; }
  // Appends at most length() tokens.
  TokenRow append(std::string_view text, std::string_view completion,
                  std::vector<int32_t>& tokens) const;

 private:
  std::shared_ptr<const tokenizer::Tokenizer> tokenizer_;
  int64_t length_;
  bool has_completions_;
  std::optional<int32_t> end_token_;
};

}  // namespace tenon::data
