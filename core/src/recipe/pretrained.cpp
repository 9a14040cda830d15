#include "recipe/pretrained.hpp"

#include <filesystem>

#include "base/file.hpp"
#include "base/run_files/layout.hpp"
#include "recipe/resolver.hpp"
#include "recipe/source.hpp"

namespace tenon::recipe {
namespace {

// lora = { rank = 8 } becomes the key "lora.rank".
Setting with_dotted_keys(Setting table) {
  for (Setting& item : std::exchange(table.items, {})) {
    if (item.kind != Setting::Kind::kTable || item.items.empty()) {
      table.items.push_back(std::move(item));
      continue;
    }
    for (Setting& inner : item.items) {
      inner.key = text(item.key, ".", inner.key);
      table.items.push_back(std::move(inner));
    }
  }
  return table;
}

std::string folder_or_name(const Setting& given, const std::string& folder) {
  namespace fs = std::filesystem;
  const std::string path = path_of(given, folder);
  if (std::error_code absent; fs::is_directory(path, absent)) {
    return fs::absolute(path).lexically_normal();
  }
  return text_of(given);
}

std::map<std::string, StoredTensor> read_tensors(AttrsView result) {
  const Names variables = result.strings("variables");
  const Names names = result.strings("tensors");
  const Shape flags = result.ints("flags");
  require(names.size() == variables.size() && flags.size() == variables.size(),
          "the model source must give a tensor and flags for each variable");
  std::map<std::string, StoredTensor> tensors;
  for (size_t i = 0; i < variables.size(); ++i) {
    tensors[variables[i]] = {names[i], (flags[i] & TENON_STORED_TRANSPOSED) != 0,
                             (flags[i] & TENON_STORED_OPTIONAL) != 0};
  }
  return tensors;
}

void ask_source(const Offering<tenon_model_source>& source, Pretrained& model) {
  tenon_attrs attrs;
  call_plugin("the model source", [&] {
    return source.table.open(source.self.get(), model.name.c_str(), &model.options, &attrs);
  });
  const AttrsView result(&attrs);
  const auto if_any = [&](const char* key) { return result.has(key) ? result.string(key) : ""; };
  model.recipe = parse_generated(result.string("recipe"), model.name);
  model.folder = result.string("folder");
  model.revision = if_any("revision");
  model.fingerprint = result.string("fingerprint");
  model.weights = result.string("weights");
  model.tensors = read_tensors(result);
  model.head = if_any("head");
  model.embedding = if_any("embedding");
  if (result.has("classes")) model.classes = result.strings("classes");
  model.outputs = result.has("outputs") ? result.integer("outputs") : std::ssize(model.classes);
  model.input_shape = result.ints("input_shape");
  model.vocabulary = result.has("vocabulary") ? result.integer("vocabulary") : 0;
}

}  // namespace

const Offering<tenon_model_source>* find_model_source(const Registry& registry,
                                                      const std::string& model) {
  const Offering<tenon_model_source>* best = nullptr;
  int32_t most = 0;
  for (const auto& [name, source] : registry.model_sources) {
    const int32_t likeness = source.table.recognizes(source.self.get(), model.c_str());
    if (likeness > most) best = &source;
    most = std::max(most, likeness);
  }
  return best;
}

Pretrained open_pretrained(const Setting& model, const Registry& registry,
                           const std::string& folder) {
  const Setting& given = *model.find("pretrained");
  if (const Setting* layers = model.find("layers")) {
    reject(*layers, "give 'layers' or 'pretrained', not both");
  }
  Pretrained pretrained{.place = given.place, .name = folder_or_name(given, folder)};
  const auto* source = find_model_source(registry, pretrained.name);
  if (source == nullptr && files::exists(text(pretrained.name, "/", runs::kRecipeFile))) {
    reject(given, pretrained.name,
           " is a run's folder. Export it with --format transformers, and name that folder here");
  }
  if (source == nullptr) {
    reject(given, "the pretrained model '", pretrained.name,
           "' is missing: there is no such folder with a config.json, and it is no name on the "
           "hub. If it has moved, put its new place here");
  }
  pretrained.source = source->name;
  std::vector<OptionSpec> specs = source->options;
  specs.push_back(option("outputs", TENON_OPTION_INT, "", 1, 1 << 24));
  pretrained.options =
      read_options(with_dotted_keys(model), specs, "[model]", {"pretrained", "frozen"});
  if (const tenon_status status = guard([&] { ask_source(*source, pretrained); });
      status != TENON_OK) {
    fail(status, given.place, ": ", host->last_error());
  }
  if (const Setting* outputs = model.find("outputs")) {
    if (pretrained.head.empty()) reject(*outputs, "'outputs' is for a task with a new head");
    pretrained.outputs = outputs->integer;
  }
  return pretrained;
}

Setting with_defaults(Setting table, const Pretrained& pretrained, const char* name) {
  for (const Setting& item : table_of(pretrained.recipe, name).items) {
    if (table.find(item.key) == nullptr) table.items.push_back(item);
  }
  return table;
}

Setting with_data_defaults(Setting table, const Pretrained& pretrained,
                           const std::vector<OptionSpec>& options) {
  const auto takes = [&](const std::string& key) {
    return std::ranges::count(options, key, &OptionSpec::name) > 0;
  };
  const auto own = std::ssize(table.items);
  table = with_defaults(std::move(table), pretrained, "data");
  // Tokens that come as numbers are the model's own.
  if (pretrained.vocabulary > 0 && !takes("tokenizer") && table.find("vocabulary") == nullptr) {
    table.items.push_back(parse_value(text(pretrained.vocabulary), pretrained.place));
    table.items.back().key = "vocabulary";
  }
  const auto is_unknown = [&, keys = data_keys()](const Setting& item) {
    return !takes(item.key) && std::ranges::count(keys, item.key) == 0;
  };
  table.items.erase(std::remove_if(table.items.begin() + own, table.items.end(), is_unknown),
                    table.items.end());
  return table;
}

}  // namespace tenon::recipe
