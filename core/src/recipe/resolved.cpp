#include "recipe/resolved.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "recipe/converted.hpp"
#include "recipe/source.hpp"

namespace tenon::recipe {
namespace {

using Kind = Setting::Kind;

// These come first, and all other keys after them.
constexpr std::array kOrder{"type", "source",    "path",     "data", "model",
                            "loss", "optimizer", "schedule", "train"};

void start_noting(Setting& setting) {
  if (setting.kind == Kind::kTable) setting.defaults = std::make_shared<std::vector<Setting>>();
  std::ranges::for_each(setting.items, start_noting);
}

Setting& entry(Setting& table, const std::string& key) {
  const auto found = std::ranges::find(table.items, key, &Setting::key);
  if (found != table.items.end()) return *found;
  Setting& added = table.items.emplace_back();
  added.key = key;
  added.place = table.place;
  return added;
}

void set_text(Setting& table, const char* key, const std::string& words) {
  Setting& setting = entry(table, key);
  setting.kind = Kind::kText;
  setting.text = words;
}

void drop(Setting& table, const char* key) {
  std::erase_if(table.items, [&](const Setting& item) { return item.key == key; });
}

void fill(Setting& setting) {
  if (const auto defaults = std::move(setting.defaults)) {
    for (const Setting& item : *defaults) {
      if (setting.find(item.key) == nullptr) setting.items.push_back(item);
    }
  }
  std::ranges::for_each(setting.items, fill);
}

std::vector<const Setting*> in_order(const Setting& table) {
  std::vector<const Setting*> items;
  items.reserve(table.items.size());
  for (const Setting& item : table.items) items.push_back(&item);
  std::ranges::sort(items, {}, [](const Setting* item) {
    return std::pair(std::ranges::find(kOrder, item->key), std::string_view(item->key));
  });
  return items;
}

// TOML's escapes are JSON's, but for the delete character.
std::string in_quotes(const std::string& words) {
  const std::string json =
      nlohmann::json(words).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  std::string escaped;
  for (const char letter : json) escaped += letter == '\x7f' ? "\\u007f" : std::string(1, letter);
  return escaped;
}

std::string key_of(const Setting& setting) {
  const auto is_bare = [](unsigned char letter) { return std::isalnum(letter) || letter == '_'; };
  return std::ranges::all_of(setting.key, is_bare) ? setting.key : in_quotes(setting.key);
}

bool holds_tables(const Setting& setting) {
  return !setting.items.empty() && setting.items[0].kind == Kind::kTable;
}

std::string value_of(const Setting& setting, const std::string& indent = {}) {
  std::vector<std::string> parts;
  switch (setting.kind) {
    case Kind::kTable:
      for (const Setting* item : in_order(setting)) {
        parts.push_back(text(key_of(*item), " = ", value_of(*item, indent)));
      }
      return fmt::format("{{ {} }}", fmt::join(parts, ", "));
    case Kind::kList:
      for (const Setting& item : setting.items) parts.push_back(value_of(item, indent + "  "));
      if (!holds_tables(setting)) return fmt::format("[{}]", fmt::join(parts, ", "));
      return fmt::format("[\n{0}  {1},\n{0}]", indent, fmt::join(parts, ",\n  " + indent));
    case Kind::kInteger:
      return text(setting.integer);
    case Kind::kReal:
      // A whole one has no point, so that 1 and 1.0 compare as equal.
      return fmt::format("{}", setting.real);
    case Kind::kBoolean:
      return setting.integer != 0 ? "true" : "false";
    default:
      return in_quotes(setting.text);
  }
}

void flatten_into(std::map<std::string, std::string>& flat, const Setting& setting,
                  const std::string& key) {
  if (setting.kind != Kind::kTable && !holds_tables(setting)) {
    flat[key] = value_of(setting);
    return;
  }
  for (size_t i = 0; i < setting.items.size(); ++i) {
    const Setting& item = setting.items[i];
    const std::string name = setting.kind == Kind::kTable ? item.key : text(i);
    flatten_into(flat, item, key.empty() ? name : text(key, ".", name));
  }
}

}  // namespace

tenon_recipe noting_defaults(const tenon_recipe& recipe) {
  tenon_recipe copy = recipe;
  for (const char* table : {"loss", "schedule", "train", "early_stopping"}) entry(copy.root, table);
  start_noting(copy.root);
  return copy;
}

Setting resolved(const Setting& noted, const Job& job, const tenon_attrs& settled) {
  Setting root = noted;
  fill(root);
  pin_data(root, settled);
  drop(entry(root, "model"), "init_from");
  if (!job.init_from.empty()) {
    set_text(entry(root, "model"), "init_from",
             std::filesystem::absolute(job.init_from).lexically_normal());
  }
  if (job.graph) {
    // The run's folder has a copy.
    set_text(entry(root, "model"), "graph", ".");
    set_text(entry(root, "model"), "graph_hash", hash_of(*job.graph));
  }
  if (const auto& model = job.pretrained) {
    set_text(entry(root, "model"), "pretrained", model->name);
    if (!model->revision.empty()) set_text(entry(root, "model"), "revision", model->revision);
    if (!model->head.empty()) override_setting(root, "model.outputs", text(model->outputs));
  }
  if (job.privacy) {
    drop(entry(root, "privacy"),
         job.privacy->target_epsilon ? "noise_multiplier" : "target_epsilon");
    const std::string& ledger = job.privacy->ledger;
    if (!ledger.empty()) set_text(entry(root, "privacy"), "ledger", ledger);
    // Else running this recipe after its ledger has moved would begin a second study.
    drop(entry(root, "privacy"), "budget");
  } else {
    drop(root, "privacy");
  }
  return root;
}

std::string to_toml(const Setting& root) {
  std::string toml = text("version = ", kRecipeVersion, "\n");
  for (const Setting* table : in_order(root)) {
    toml += text("\n[", key_of(*table), "]\n");
    for (const Setting* item : in_order(*table)) {
      toml += text(key_of(*item), " = ", value_of(*item), "\n");
    }
  }
  return toml;
}

std::map<std::string, std::string> flatten(const Setting& root) {
  std::map<std::string, std::string> flat;
  flatten_into(flat, root, "");
  return flat;
}

}  // namespace tenon::recipe
