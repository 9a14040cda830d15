#include "tokenizer/pre_tokenizer.hpp"

#include "text/text_file.hpp"

namespace tenon::data::tokenizer {
namespace {

// With all of ASCII's symbols.
const std::string kPunctuation = R"(!-/:-@\[-`{-~\p{P})";
// GPT-2's, which the type "ByteLevel" implies.
constexpr const char* kByteLevelWords =
    R"('(?:[stmd]|re|ve|ll)| ?(?:\p{L}+|\p{N}+|[^\s\p{L}\p{N}]+)|\s+(?!\S)|\s+)";

Pattern pattern_of(const Json& pattern) {
  return pattern.contains("String") ? Pattern::literal(string_of(pattern.at("String")))
                                    : Pattern::from_file(string_of(pattern.at("Regex")));
}

}  // namespace

PreTokenizer::PreTokenizer(const Json& part) {
  for (const Json* step : steps_of(part, "pretokenizers")) {
    if (is_byte_level_) refuse(excerpt(type_of(*step)) + " after 'ByteLevel'");
    steps_.push_back(read_step(*step));
    is_byte_level_ = type_of(*step) == "ByteLevel";
  }
}

PreTokenizer::Behavior PreTokenizer::behavior_of(const Json& step) {
  constexpr std::array kNames = {"Removed", "Isolated", "MergedWithPrevious", "MergedWithNext",
                                 "Contiguous"};
  const std::string name = step.value("behavior", "Isolated");
  const auto* found = std::ranges::find(kNames, name);
  if (found == kNames.end()) refuse("the behavior " + excerpt(name));
  return static_cast<Behavior>(found - kNames.begin());
}

PreTokenizer::Step PreTokenizer::read_step(const Json& step) {
  const auto keep = [](const std::string& words) {
    return Step{Pattern(words), Behavior::kRemoved, true};
  };
  const std::string& type = type_of(step);
  if (type == "BertPreTokenizer") {
    return keep("[^" + kSpaces + kPunctuation + "]+|[" + kPunctuation + "]");
  }
  if (type == "Whitespace") {
    return keep("[" + kWordCharacters + "]+|[^" + kSpaces + kWordCharacters + "]+");
  }
  if (type == "WhitespaceSplit") return keep("[^" + kSpaces + "]+");
  if (type == "Punctuation") return {Pattern("[" + kPunctuation + "]"), behavior_of(step)};
  if (type == "Digits") {
    return {Pattern(step.at("individual_digits").get<bool>() ? R"(\p{N})" : R"(\p{N}+)")};
  }
  if (type == "Split") {
    return {pattern_of(step.at("pattern")), behavior_of(step), step.value("invert", false)};
  }
  if (type != "ByteLevel") refuse_type(type);
  Step bytes{.pattern = {}, .add_prefix_space = step.at("add_prefix_space").get<bool>()};
  if (step.value("use_regex", true)) bytes.pattern = Pattern::from_file(kByteLevelWords);
  return bytes;
}

bool PreTokenizer::split(std::string_view text, size_t first, const Visit& visit) const {
  if (text.empty()) return true;
  if (first == steps_.size()) return visit(text);
  const Step& step = steps_[first];
  if (step.add_prefix_space && !text.starts_with(' ')) {
    return split(" " + std::string(text), first, visit);
  }
  if (!step.pattern) return split(text, first + 1, visit);

  std::string_view word;  // which the next stretch may yet join
  bool was_match = false;
  const auto take = [&](std::string_view stretch, bool found) {
    const bool is_match = found != step.invert;
    const bool joins = (step.behavior == Behavior::kContiguous && was_match == is_match) ||
                       (step.behavior == Behavior::kMergedWithPrevious && !was_match && is_match) ||
                       (step.behavior == Behavior::kMergedWithNext && was_match && !is_match);
    was_match = is_match;
    if (joins && !word.empty()) {
      word = {word.data(), word.size() + stretch.size()};
      return true;
    }
    const bool is_dropped = is_match && step.behavior == Behavior::kRemoved;
    return split(std::exchange(word, is_dropped ? std::string_view() : stretch), first + 1, visit);
  };
  return step.pattern->scan(text, std::cref(take)) && split(word, first + 1, visit);
}

}  // namespace tenon::data::tokenizer
