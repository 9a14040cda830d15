#include "text/tokens.hpp"

#include <utility>

#include "reading.hpp"
#include "text/hashed_words.hpp"

namespace tenon::data {
namespace {

constexpr int32_t kStartMark = 256;
constexpr int32_t kEndMark = 257;
// With a spare row, which models from tools that embed their padding have too.
constexpr int64_t kByteVocabulary = 259;

void append_bytes(std::string_view text, size_t enough, std::vector<int32_t>& tokens) {
  for (size_t i = 0; i < text.size() && tokens.size() < enough; ++i) {
    tokens.push_back(static_cast<unsigned char>(text[i]));
  }
}

std::shared_ptr<const tokenizer::Tokenizer> choose_tokenizer(Options options) {
  using tokenizer::Tokenizer;
  if (options.has("tokenizer")) return tokenizer::read_tokenizer(options.string("tokenizer"));
  const int64_t words = options.integer("vocabulary");
  const auto append = has_first_reading(options) ? append_letter_runs : append_words;
  return std::make_shared<Tokenizer>(
      options.string("tokens") == "words"
          ? Tokenizer{std::bind_front(append, words), words}
          : Tokenizer{append_bytes, kByteVocabulary, {{kStartMark}, {kEndMark}}});
}

}  // namespace

std::vector<Option> token_options(const char* kind, const char* length, const char* vocabulary) {
  return {{"tokens", TENON_OPTION_TEXT, kind, "Hashed words, or UTF-8 bytes between two marks", 0,
           0, "words|bytes"},
          {"length", TENON_OPTION_INT, length, "Tokens in a row; a longer text is cut", 1, 1 << 20},
          {"vocabulary", TENON_OPTION_INT, vocabulary, "How many values the words are hashed into",
           1, 1 << 29},
          {"tokenizer", TENON_OPTION_TEXT, "",
           "The path of a tokenizer.json or vocab.txt, which replaces tokens and vocabulary"},
          {"end_token", TENON_OPTION_INT, "", "The id that follows each text of a language model",
           0, 1 << 29},
          kReadingOption};
}

RowEncoder::RowEncoder(Options options, bool is_language)
    : tokenizer_(choose_tokenizer(options)),
      length_(options.integer("length")),
      has_completions_(is_language && options.has("completion")) {
  const tokenizer::Marks& marks = tokenizer_->marks;
  require(std::cmp_greater(length_, marks.size()), "'length' must be at least ", marks.size() + 1,
          ", for a token beside the marks that every text gets");
  if (!is_language || !options.has("end_token")) return;
  const int64_t end = options.integer("end_token");
  require(end < vocabulary(), "'end_token' is ", end, ", but the tokens run from 0 to ",
          vocabulary() - 1);
  if (marks.after.empty() || marks.after.back() != end) end_token_ = end;
}

TokenRow RowEncoder::append(std::string_view text, std::string_view completion,
                            std::vector<int32_t>& tokens) const {
  const auto& [encode, vocabulary, marks, cuts_start] = *tokenizer_;
  const int64_t start = std::ssize(tokens);
  const auto size = [&] { return std::ssize(tokens) - start; };
  const int64_t room = length_ - std::ssize(marks.after);
  const size_t enough = cuts_start ? SIZE_MAX : start + room;
  tokens.insert(tokens.end(), marks.before.begin(), marks.before.end());
  encode(text, enough, tokens);
  int64_t first_target = has_completions_ ? size() : 0;
  if (has_completions_) encode(completion, enough, tokens);
  // A text that has lost its end gets no end token.
  const bool ends = end_token_ && (cuts_start ? length_ > std::ssize(marks) + 1 : size() < room);
  const int64_t excess = std::max<int64_t>(0, size() + (ends ? 1 : 0) - room);
  if (cuts_start) {
    const auto first = tokens.begin() + start + std::ssize(marks.before);
    tokens.erase(first, first + excess);
    first_target -= excess;
  } else {
    tokens.resize(tokens.size() - excess);
    // The marks that follow are nothing to learn without the completion.
    if (first_target >= room) first_target = length_;
  }
  tokens.insert(tokens.end(), marks.after.begin(), marks.after.end());
  if (ends) tokens.push_back(*end_token_);
  const int64_t least = std::max<int64_t>(1, has_completions_ ? std::ssize(marks.before) : 0);
  return {static_cast<int32_t>(size()), static_cast<int32_t>(std::max(first_target, least))};
}

}  // namespace tenon::data
