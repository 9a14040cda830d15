#include "tokenizer/settings.hpp"

#include "tenon/base.hpp"
#include "text/text_file.hpp"

namespace tenon::data::tokenizer {
namespace {

std::string class_of(const Json& settings) {
  return is_set(settings, "tokenizer_class") ? string_of(settings.at("tokenizer_class")) : "";
}

// Other tokenizers have such a list too, but find the words in their own way.
void require_berts(const Json& settings) {
  const std::string name = class_of(settings);
  if (!name.empty() && !name.starts_with("BertTokenizer") &&
      !name.starts_with("DistilBertTokenizer")) {
    refuse("the 'tokenizer_class' " + excerpt(name));
  }
  for (const char* key : {"never_split", "word_tokenizer_type"}) {
    if (is_set(settings, key)) refuse(text("'", key, "'"));
  }
  if (settings.value("do_basic_tokenize", Json()) == false) refuse("'do_basic_tokenize' = false");
}

std::string spelling_of(const Json& token) {
  return string_of(token.is_object() ? token.value("content", Json()) : token);
}

bool has_type(const Json& file, const char* part, const char* type) {
  return file.contains(part) && file.at(part).contains("type") && file.at(part).at("type") == type;
}

}  // namespace

Json from_token_list(std::string_view lines, const Json& settings, const Json& added) {
  require_berts(settings);
  require(is_utf8(lines), "this is not UTF-8");
  Json vocabulary = Json::object();
  for (size_t id = 0; !lines.empty(); ++id) {
    const std::string_view line = take_line(lines);
    vocabulary[line.substr(0, line.find('\r'))] = id;
  }

  Json specials = Json::array();
  const auto special = [&](const char* key, const char* usual) {
    const std::string spelling = is_set(settings, key) ? spelling_of(settings.at(key)) : usual;
    require(vocabulary.contains(spelling), "there is no line ", excerpt(spelling));
    specials.push_back({{"content", spelling},
                        {"single_word", false},
                        {"lstrip", false},
                        {"rstrip", false},
                        {"normalized", false}});
    return Json{spelling, vocabulary.at(spelling)};
  };
  special("pad_token", "[PAD]");
  special("mask_token", "[MASK]");
  Json file{{"model",
             {{"type", "WordPiece"},
              {"unk_token", special("unk_token", "[UNK]").at(0)},
              {"continuing_subword_prefix", "##"},
              {"max_input_chars_per_word", 100U}}},
            {"normalizer",
             {{"type", "BertNormalizer"},
              {"clean_text", true},
              {"handle_chinese_chars", true},
              {"lowercase", true}}},
            {"pre_tokenizer", {{"type", "BertPreTokenizer"}}},
            {"post_processor",
             {{"type", "BertProcessing"},
              {"cls", special("cls_token", "[CLS]")},
              {"sep", special("sep_token", "[SEP]")}}}};

  const auto require_special = [&](const std::string& spelling) {
    const auto is_it = [&](const Json& token) { return token.at("content") == spelling; };
    if (std::any_of(specials.begin(), specials.end(), is_it)) return;
    refuse(text("without a tokenizer.json, the added token ", excerpt(spelling)));
  };
  for (const auto& entry : added.items()) require_special(entry.key());
  for (const Json& token : settings.value("added_tokens_decoder", Json())) {
    require_special(spelling_of(token));
  }
  file["model"]["vocab"] = std::move(vocabulary);
  file["added_tokens"] = std::move(specials);
  return file;
}

void apply_settings(Json& file, const Json& settings) {
  if (!file.is_object()) return;
  if (is_set(settings, "truncation_side")) {
    if (!file["truncation"].is_object()) file["truncation"] = Json::object();
    file["truncation"]["direction"] = settings.at("truncation_side") == "left" ? "Left" : "Right";
  }
  // These two classes take the file as it is.
  const std::string name = class_of(settings);
  if (name == "PreTrainedTokenizerFast" || name == "TokenizersBackend") return;
  const auto take = [&](const char* key, const char* part, const char* type, const char* as) {
    if (is_set(settings, key) && has_type(file, part, type)) file[part][as] = settings.at(key);
  };
  take("do_lower_case", "normalizer", "BertNormalizer", "lowercase");
  take("strip_accents", "normalizer", "BertNormalizer", "strip_accents");
  take("tokenize_chinese_chars", "normalizer", "BertNormalizer", "handle_chinese_chars");
  take("add_prefix_space", "pre_tokenizer", "ByteLevel", "add_prefix_space");
}

}  // namespace tenon::data::tokenizer
