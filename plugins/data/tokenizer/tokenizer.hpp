// What turns texts into tokens, and the reader of Hugging Face's tokenizer.json. With BERT's file,
//
//   "Héllo [MASK]!"  ->  "Héllo ", [MASK], "!"     added tokens
//                    ->  "hello ", [MASK], "!"     normalizer
//                    ->  "hello", [MASK], "!"      pre-tokenizer
//                    ->  7592, 103, 999            model
//
// and the post-processor's marks, 101 and 102, go around them.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace tenon::data::tokenizer {

// The tokens around every text.
struct Marks {
  std::vector<int32_t> before{};
  std::vector<int32_t> after{};

  size_t size() const { return before.size() + after.size(); }
};

struct Tokenizer {
  // Appends the tokens of a valid UTF-8 text, without marks. It may stop once `ids` has `enough`.
  // Any thread may call it, and no text has a say in another's tokens.
  std::function<void(std::string_view text, size_t enough, std::vector<int32_t>& ids)> encode;
  int64_t vocabulary = 0;  // all ids are below it
  Marks marks{};
  bool cuts_start = false;  // a long text loses its start, not its end
};

// Of a tokenizer.json or BERT's vocab.txt. A part that is not supported is refused by name.
std::shared_ptr<const Tokenizer> read_tokenizer(const std::string& path);

}  // namespace tenon::data::tokenizer
