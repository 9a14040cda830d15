#include "recipe/source.hpp"

namespace tenon::recipe {
namespace {

using Kind = Setting::Kind;

void assign(Setting& setting, int64_t number) {
  setting.kind = Kind::kInteger;
  setting.integer = number;
  setting.real = static_cast<double>(number);
}

void assign(Setting& setting, double number) {
  setting.kind = Kind::kReal;
  setting.real = number;
}

void assign(Setting& setting, const std::string& words) {
  setting.kind = Kind::kText;
  setting.text = words;
}

// One value suits an option that takes a list as well as one that does not.
template <class Item>
void assign(Setting& setting, const std::vector<Item>& list) {
  if (list.size() == 1) return assign(setting, list[0]);
  setting.kind = Kind::kList;
  setting.items.resize(list.size());
  for (size_t i = 0; i < list.size(); ++i) {
    setting.items[i].place = setting.place;
    assign(setting.items[i], list[i]);
  }
}

// `entry` has the keys of a table of lists.
bool assign_lists(Setting& table, const tenon_attrs::Entry& entry, const tenon_attrs& settled) {
  const auto* keys = std::get_if<Names>(&entry);
  if (keys == nullptr || keys->empty()) return false;
  if (!settled.entries.contains(text(table.key, ".", keys->front()))) return false;
  for (const std::string& key : *keys) {
    Setting& list = table.items.emplace_back();
    list.key = key;
    list.place = table.place;
    assign(list, AttrsView(&settled).strings(text(table.key, ".", key).c_str()));
  }
  return true;
}

}  // namespace

void pin_data(Setting& root, const tenon_attrs& settled) {
  const auto table = std::ranges::find(root.items, "data", &Setting::key);
  require(table != root.items.end(), root.place, ": there is no [data]");
  for (const auto& [key, value] : settled.entries) {
    if (key.find('.') != std::string::npos) continue;
    Setting setting;
    setting.key = key;
    setting.place = table->place;
    if (!assign_lists(setting, value, settled)) {
      std::visit([&](const auto& held) { assign(setting, held); }, value);
    }
    // Attributes hold a flag as a number.
    if (key == "header" && AttrsView(&settled).string("source") == "table") {
      setting.kind = Setting::Kind::kBoolean;
    }
    const auto old = std::ranges::find(table->items, key, &Setting::key);
    (old != table->items.end() ? *old : table->items.emplace_back()) = std::move(setting);
  }
}

}  // namespace tenon::recipe
