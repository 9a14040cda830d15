// The model source for Hugging Face's folders and names.
#include <fmt/ranges.h>
#include <sodium.h>

#include "hub/hub.hpp"
#include "parts.hpp"
#include "recipe.hpp"
#include "safetensors.hpp"
#include "tenon/pretrained.hpp"

namespace tenon::pretrained {
namespace {

std::vector<Option> source_options() {
  return {
      {"task", TENON_OPTION_TEXT, "\"classify\"", "What the head does", 0, 0,
       "classify|regress|language|embed|stored"},
      {"revision", TENON_OPTION_TEXT, "", "A branch, tag or commit on the hub; main if absent"},
      {"dropout", TENON_OPTION_REAL, "", "In place of the model's own rates", 0, 0.99},
      {"zero_head", TENON_OPTION_BOOL, "false", "A new head's last layer starts at zero"},
      {"modules", TENON_OPTION_BOOL, "true", "Pool as a sentence model's modules.json says"},
      {"lora.rank", TENON_OPTION_INT, "", "Train only the head and adapters of this rank", 1, 4096},
      {"lora.alpha", TENON_OPTION_REAL, "", "They count by this over the rank; the rank if absent",
       1e-6, 1e6},
      {"lora.targets", TENON_OPTION_TEXT, "", "The blocks' layers that get one; all if absent", 0,
       0, "all|attention"}};
}

Json as_json(Options options) {
  Json values = Json::object();
  for (const Option& option : source_options()) {
    const char* name = option.name;
    if (!options.has(name)) continue;
    values[name] = option.kind == TENON_OPTION_TEXT   ? Json(options.string(name))
                   : option.kind == TENON_OPTION_REAL ? Json(options.real(name))
                                                      : Json(options.integer(name));
  }
  return values;
}

int32_t recognizes(const char* model) {
  std::error_code unreadable;
  const bool is_folder = std::filesystem::is_directory(model, unreadable);
  const auto has = [&](const char* name) { return exists(Path(model) / name, unreadable); };
  return (is_folder ? has(kConfigFile) || has(kAdapterConfigFile) : is_hub_name(model)) ? 1 : 0;
}

Snapshot find_files(const char* model, const std::string& revision) {
  if (!std::filesystem::is_directory(model)) return locate(model, revision);
  require(revision.empty(), "'revision' is for a name on the hub, but ", model, " is a folder");
  require(exists(Path(model) / kConfigFile), model,
          " holds only a PEFT adapter. Give a whole model, with the adapter merged in, as "
          "'tenon export --format transformers' or PEFT's merge_and_unload makes it");
  return {std::filesystem::absolute(model).lexically_normal(), ""};
}

// Of the files that say how a sample is read and what the layers are.
std::string fingerprint(const Model& model) {
  constexpr uint64_t kMostBytes = uint64_t{256} << 20;
  std::vector<Path> files{model.folder / kConfigFile,
                          model.processor ? model.folder / kProcessorFile : model.tokenizer(),
                          model.folder / kTokenizerConfigFile};
  if (model.modules) {
    files.insert(files.end(), {model.folder / kModulesFile, model.modules->pooling_config,
                               model.folder / kSentenceConfigFile});
  }
  std::string all;
  for (const Path& file : files) all += (exists(file) ? read_bytes(file, kMostBytes) : "") + '\0';
  if (sodium_init() < 0) fail(TENON_ERROR_FAILED, "libsodium cannot start");
  std::array<uint8_t, crypto_generichash_BYTES> digest{};
  crypto_generichash(digest.data(), digest.size(), reinterpret_cast<const uint8_t*>(all.data()),
                     all.size(), nullptr, 0);
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

// The first BERT checkpoints call a norm's weight gamma, and its bias beta.
std::string as_in_file(const std::string& name, const std::set<std::string>& in_file) {
  const std::string older =
      name.substr(0, name.rfind('.')) + (name.ends_with("bias") ? ".beta" : ".gamma");
  return !in_file.contains(name) && in_file.contains(older) ? older : name;
}

void describe_weights(const Model& model, tenon_attrs* result) {
  const Path weights = find_weights(model.folder);
  const std::set<std::string> in_file = tensor_names(weights);
  const bool with_prefix = std::ranges::any_of(in_file, [&](const std::string& name) {
    return name.starts_with(text(model.architecture.family->prefix, "."));
  });
  std::vector<std::string> variables;
  std::vector<std::string> tensors;
  Shape flags;
  for (const auto& [variable, stored] : stored_names(model, with_prefix)) {
    variables.push_back(variable);
    tensors.push_back(as_in_file(stored.name, in_file));
    flags.push_back((stored.is_transposed ? TENON_STORED_TRANSPOSED : 0) |
                    (stored.is_optional ? TENON_STORED_OPTIONAL : 0));
  }
  store(result, {{"weights", weights.string()},
                 {"variables", variables},
                 {"tensors", tensors},
                 {"flags", flags}});
}

void open_model(const char* name, Options options, tenon_attrs* result) {
  const Json given = as_json(options);
  const Request request = read_request(given);
  const Snapshot files = find_files(name, given.value("revision", ""));
  const Model model(files.folder, request);
  describe_weights(model, result);
  const Shape input = model.processor ? Shape{model.processor->side, model.processor->side,
                                              model.architecture.channels}
                                      : Shape{model.length};
  store(result, {{"recipe", write_recipe(model)},
                 {"input_shape", input},
                 {"vocabulary", model.architecture.vocabulary},
                 {"folder", model.folder.string()},
                 {"fingerprint", fingerprint(model)}});
  if (!files.revision.empty()) store(result, {{"revision", files.revision}});
  if (model.task != Task::kLanguage) store(result, {{"embedding", kPoolingLayer}});
  if (model.stored_classes.empty()) {
    if (model.has_classifier()) store(result, {{"head", kHeadLayer}});
  } else if (model.task == Task::kClassify) {
    store(result, {{"classes", model.stored_classes}});
  } else {
    store(result, {{"outputs", model.stored_classes.size()}});
  }
}

}  // namespace

Request read_request(const Json& options) {
  Request request{.task = options.at("task"), .follows_modules = options.at("modules") != 0};
  request.zeroes_head = options.value("zero_head", 0) != 0;
  if (options.contains("dropout")) request.dropout = options.at("dropout").get<double>();
  if (!options.contains("lora.rank")) {
    require(!options.contains("lora.alpha") && !options.contains("lora.targets"),
            "'lora' needs a 'rank', as in lora = { rank = 16 }");
    return request;
  }
  const int64_t rank = options.at("lora.rank");
  request.lora = {rank, options.value("lora.alpha", static_cast<double>(rank)),
                  options.value("lora.targets", "all") == "all"};
  return request;
}

void offer_source(const Registrar& registrar) {
  offer_model_source(
      registrar,
      {"huggingface", "BERT, RoBERTa, DistilBERT, ViT, DINOv2, GPT-2 or Llama, by name or folder",
       source_options()},
      {recognizes, open_model,
       [](const char* model) { return find_files(model, "").folder.string(); }});
}

}  // namespace tenon::pretrained
