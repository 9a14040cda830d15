#include "tokenizer/tokenizer.hpp"

#include <filesystem>
#include <mutex>

#include "../../common/json.hpp"
#include "stored_file.hpp"
#include "text/text_file.hpp"
#include "tokenizer/added_tokens.hpp"
#include "tokenizer/model.hpp"
#include "tokenizer/normalizer.hpp"
#include "tokenizer/post_processor.hpp"
#include "tokenizer/pre_tokenizer.hpp"
#include "tokenizer/settings.hpp"

namespace tenon::data::tokenizer {
namespace {

constexpr uint64_t kMaxFileBytes = 32 << 20;

struct Stages {
  AddedTokens as_written;
  Normalizer normalizer;
  AddedTokens as_normalized;
  PreTokenizer pre_tokenizer;
  Model model;

  void operator()(std::string_view whole, size_t enough, Ids& ids) const {
    const PreTokenizer::Visit take_word = [&](std::string_view word) {
      model(word, ids);
      return ids.size() < enough;
    };
    as_written.split(whole, ids, [&](std::string_view written) {
      return as_normalized.split(normalizer(written), ids, [&](std::string_view normal) {
        return pre_tokenizer.split(normal, take_word);
      });
    });
  }
};

// Calls `read` with that part of the file, or with null, and names the part in any error.
void read_part(const Json& file, const char* key, const std::function<void(const Json&)>& read) {
  const Json none;
  try {
    read(file.contains(key) ? file.at(key) : none);
  } catch (const Json::exception& error) {
    // It starts with the library's own code for the error.
    const std::string_view message = error.what();
    fail(TENON_ERROR_INPUT, "in '", key, "', ", message.substr(message.find("] ") + 2));
  } catch (const Error& error) {
    fail(error.status(), "in '", key, "', ", error.what());
  }
}

// Older files do not give the type.
bool is_byte_pairs(const Json& model) {
  const std::string type = model.contains("type")                       ? type_of(model)
                           : model.contains("merges")                   ? "BPE"
                           : model.contains("max_input_chars_per_word") ? "WordPiece"
                           : model.at("vocab").is_array()               ? "Unigram"
                                                                        : "WordLevel";
  if (type != "BPE" && type != "WordPiece") refuse_type(type);
  return type == "BPE";
}

// As Hugging Face's library does, this numbers new tokens in order, whatever their "id" says.
void read_added_tokens(const Json& part, Vocabulary& vocabulary, Stages& stages) {
  if (part.is_null()) return;
  auto next = static_cast<int32_t>(vocabulary.size());
  for (const Json& entry : list_of(part)) {
    const auto flag = [&](const char* key) { return entry.at(key).get<bool>(); };
    const std::string& content = string_of(entry.at("content"));
    if (content.empty()) continue;
    const AddedToken token{vocabulary.find(content).value_or(next), flag("single_word"),
                           flag("lstrip"), flag("rstrip")};
    vocabulary.add(content, token.id);
    next = std::max(next, token.id + 1);
    flag("normalized") ? stages.as_normalized.add(stages.normalizer(content), token)
                       : stages.as_written.add(content, token);
  }
}

// The recipe's length takes the place of "max_length", and "stride" shapes only what is cut off.
bool cuts_start(const Json& truncation) {
  if (truncation.is_null()) return false;
  const std::string strategy = truncation.value("strategy", "LongestFirst");
  if (strategy != "LongestFirst" && strategy != "OnlyFirst") {
    refuse("the strategy " + excerpt(strategy));
  }
  const std::string direction = truncation.value("direction", "Right");
  if (direction != "Left" && direction != "Right") refuse("the direction " + excerpt(direction));
  return direction == "Left";
}

Tokenizer parse_tokenizer(const Json& file) {
  require(is_set(file, "model"), "this is no tokenizer.json, since it has no 'model'");
  if (is_set(file, "version") && file.at("version") != "1.0") refuse("a 'version' other than 1.0");
  Tokenizer result;
  Stages stages;
  Vocabulary vocabulary;
  bool is_bpe = false;
  read_part(file, "model", [&](const Json& part) {
    is_bpe = is_byte_pairs(part);
    vocabulary = Vocabulary(part.at("vocab"));
    stages.model = is_bpe ? read_byte_pairs(part, vocabulary) : read_word_piece(part, vocabulary);
  });
  read_part(file, "normalizer", [&](const Json& part) { stages.normalizer = Normalizer(part); });
  read_part(file, "pre_tokenizer", [&](const Json& part) {
    stages.pre_tokenizer = PreTokenizer(part);
    if (stages.pre_tokenizer.is_byte_level() == is_bpe) return;
    refuse(is_bpe ? "BPE without 'ByteLevel'" : "WordPiece with 'ByteLevel'");
  });
  read_part(file, "added_tokens",
            [&](const Json& part) { read_added_tokens(part, vocabulary, stages); });
  read_part(file, "post_processor", [&](const Json& part) { result.marks = read_marks(part); });
  read_part(file, "truncation", [&](const Json& part) { result.cuts_start = cuts_start(part); });

  const auto count = [&](int64_t id) { result.vocabulary = std::max(result.vocabulary, id + 1); };
  for (const auto& [spelling, id] : vocabulary) count(id);
  std::ranges::for_each(result.marks.before, count);
  std::ranges::for_each(result.marks.after, count);
  result.encode = std::move(stages);
  return result;
}

struct SourceFile {
  std::string path;
  std::string content;

  bool operator==(const SourceFile&) const = default;

  // Calls `read`, and names the file in any error.
  auto about(const auto& read) const {
    try {
      return read();
    } catch (const Error& error) {
      fail(error.status(), path, ": ", error.what());
    }
  }

  Json object() const {
    return about([&] {
      Json json = parse_json(content, "this");
      require(json.is_object(), "this is no JSON object");
      return json;
    });
  }
};

SourceFile file_beside(const std::string& path, const char* name) {
  const std::string other = std::filesystem::path(path).replace_filename(name);
  return {other, std::filesystem::exists(other) ? read_bytes(other, kMaxFileBytes) : "{}"};
}

}  // namespace

std::shared_ptr<const Tokenizer> read_tokenizer(const std::string& path) {
  // The last one is kept, since a program may pass its texts one at a time.
  static std::mutex mutex;
  static std::vector<SourceFile> last_files;
  static std::shared_ptr<const Tokenizer> last;
  const bool is_list = path.ends_with(".txt");
  std::vector<SourceFile> files;
  files.push_back({path, read_bytes(path, kMaxFileBytes)});
  files.push_back(file_beside(path, "tokenizer_config.json"));
  if (is_list) files.push_back(file_beside(path, "added_tokens.json"));
  const std::scoped_lock lock(mutex);
  if (files == last_files) return last;
  const Json settings = files[1].object();
  const Json added = is_list ? files[2].object() : Json();
  last = files[0].about([&] {
    const std::string& content = files[0].content;
    Json file = is_list ? from_token_list(content, settings, added) : parse_json(content, "this");
    apply_settings(file, settings);
    return std::make_shared<const Tokenizer>(parse_tokenizer(file));
  });
  last_files = std::move(files);
  return last;
}

}  // namespace tenon::data::tokenizer
