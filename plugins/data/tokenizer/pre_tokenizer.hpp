// The "pre_tokenizer" of a tokenizer.json, which splits a text into words. No token spans two.
#pragma once

#include <optional>

#include "tokenizer/parts.hpp"
#include "tokenizer/pattern.hpp"

namespace tenon::data::tokenizer {

class PreTokenizer {
 public:
  PreTokenizer() = default;
  explicit PreTokenizer(const Json& part);

  // Whether the model spells its tokens in bytes. The words stay UTF-8 all the same.
  bool is_byte_level() const { return is_byte_level_; }

  // Visits the words in order, while `visit` returns true. Gives whether it came to the end.
  using Visit = std::function<bool(std::string_view word)>;
  bool split(std::string_view text, const Visit& visit) const { return split(text, 0, visit); }

 private:
  // What becomes of a pattern's matches. Of "a--b" split at "-", these leave
  // a b;  a - - b;  a- - b;  a - -b;  and a -- b.
  enum class Behavior { kRemoved, kIsolated, kMergedWithPrevious, kMergedWithNext, kContiguous };

  struct Step {
    std::optional<Pattern> pattern;
    Behavior behavior = Behavior::kIsolated;
    bool invert = false;  // the stretches between the matches take their role
    bool add_prefix_space = false;
  };

  static Behavior behavior_of(const Json& step);
  static Step read_step(const Json& step);
  // Applies the steps from `first` on.
  bool split(std::string_view text, size_t first, const Visit& visit) const;

  std::vector<Step> steps_;
  bool is_byte_level_ = false;
};

}  // namespace tenon::data::tokenizer
