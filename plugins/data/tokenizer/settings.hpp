// What transformers takes from the files beside a tokenizer. `settings` is the content of its
// tokenizer_config.json, or an empty object.
#pragma once

#include "tokenizer/parts.hpp"

namespace tenon::data::tokenizer {

// The tokenizer.json that stands for BERT's vocab.txt, which has a token on each line.
// `added` is the content of an added_tokens.json, or an empty object.
Json from_token_list(std::string_view lines, const Json& settings, const Json& added);

// Where the two disagree, `settings` win.
void apply_settings(Json& file, const Json& settings);

}  // namespace tenon::data::tokenizer
