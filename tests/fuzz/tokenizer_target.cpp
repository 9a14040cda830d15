// A tokenizer.json or a vocab.txt, the texts that it splits, and its settings.
#include "data/test_host.hpp"
#include "fuzz/targets.hpp"

namespace tenon::fuzz {
namespace {

Seeds tokenizer_seeds() {
  const std::string texts = kNextFile + "text,rest\n\"Ab, abb 12\", <s> b\nÀ́中 ﬁ\u00A0😀,<S>ab\n";
  const std::string added = R"("added_tokens": [{"content": "<s>", "single_word": true,
    "lstrip": true, "rstrip": true, "normalized": true}])";
  const std::string word_piece = R"({"model": {"type": "WordPiece", "unk_token": "?",
    "continuing_subword_prefix": "##", "max_input_chars_per_word": 9,
    "vocab": {"?": 0, "a": 1, "##b": 2, "中": 3}},
    "normalizer": {"type": "Sequence", "normalizers": [{"type": "NFKC"}, {"type": "BertNormalizer",
      "clean_text": true, "handle_chinese_chars": true, "lowercase": true}]},
    "pre_tokenizer": {"type": "BertPreTokenizer"},
    "post_processor": {"type": "TemplateProcessing", "special_tokens": {"s": {"ids": [4]}},
      "single": [{"SpecialToken": {"id": "s", "type_id": 0}},
                 {"Sequence": {"id": "A", "type_id": 0}}]},)";
  const std::string byte_pairs = R"json({"model": {"merges": ["a b", ["Ġ", "ab"]], "unk_token": "b",
    "fuse_unk": true, "vocab": {"a": 0, "b": 1, "Ġ": 2, "ab": 3, "Ġab": 4}},
    "normalizer": {"type": "Strip", "strip_left": true, "strip_right": true},
    "pre_tokenizer": {"type": "Sequence", "pretokenizers": [
      {"type": "Split", "pattern": {"Regex": "(?i:a)\\p{L}{1,3}|[^\\s,]+(?!\\S)"},
       "behavior": "MergedWithNext", "invert": false},
      {"type": "Digits", "individual_digits": true},
      {"type": "ByteLevel", "add_prefix_space": true}]},
    "post_processor": {"type": "RobertaProcessing", "cls": ["<s>", 5], "sep": ["<s>", 5]},
    "truncation": {"direction": "Left"},)json";
  const std::string settings = kNextFile + R"({"do_lower_case": false, "add_prefix_space": false,
    "truncation_side": "left", "tokenizer_class": "BertTokenizer", "unk_token": {"content": "?"},
    "added_tokens_decoder": {"1": {"content": "?"}}})";
  const std::string list = "[PAD]\n?\n[CLS]\n[SEP]\n[MASK]\na\r\n##b\n中\n";
  return {word_piece + added + "}" + texts + kNextFile + "{}",
          byte_pairs + added + "}" + texts + settings, list + texts + settings};
}

void read_tokenizer(const std::string& input, const fs::path& folder) {
  const std::vector<std::string> files = split_files(input, 3);
  write(folder / "tokenizer_config.json", files[2]);
  const char* name = files[0].starts_with('[') ? "vocab.txt" : "tokenizer.json";
  const data_test::Loaded loaded =
      data_test::load("text_csv", write(folder / "texts.csv", files[1]),
                      {{"tokenizer", write(folder / name, files[0])},
                       {"length", "12"},
                       {"task", "language"},
                       {"completion", "rest"},
                       {"end_token", "0"}});
  if (loaded.status != TENON_OK) throw Error(loaded.status, loaded.error);
  const std::vector<int32_t> tokens = loaded.train_inputs.values<int32_t>();
  const std::vector<int32_t> targets = loaded.train_targets.values<int32_t>();
  for (size_t i = 0; i < tokens.size(); ++i) {
    expect(tokens[i] >= -1 && tokens[i] < loaded.vocabulary, "each token is in the vocabulary");
    expect(targets[i] == -1 || (i % 12 < 11 && targets[i] == tokens[i + 1]),
           "each target is the next token");
  }
}

}  // namespace

Target tokenizer_target() { return {"tokenizer", tokenizer_seeds, read_tokenizer}; }

}  // namespace tenon::fuzz
