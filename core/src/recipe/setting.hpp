// A recipe's TOML as a plain tree in which every value knows where it was written.
#pragma once

#include "tenon/base.hpp"

namespace tenon::recipe {

constexpr int64_t kRecipeVersion = 1;

struct Setting {
  enum class Kind { kTable, kList, kInteger, kReal, kBoolean, kText, kDate };

  Kind kind = Kind::kTable;
  std::string key;    // within its table
  std::string place;  // "FILE:LINE", or the override that set it
  bool overridden = false;
  int64_t integer = 0;  // also a boolean
  double real = 0;
  std::string text;
  std::vector<Setting> items;  // of a table or a list
  // If a table has this, which its copies share, it gets the defaults that are taken for the table.
  std::shared_ptr<std::vector<Setting>> defaults;

  const Setting* find(std::string_view name) const {
    const auto found = std::ranges::find(items, name, &Setting::key);
    return found == items.end() ? nullptr : &*found;
  }
};

template <class... Parts>
[[noreturn]] void reject(const Setting& setting, const Parts&... parts) {
  fail(TENON_ERROR_INPUT, setting.place, ": ", parts...);
}

// Checks the key "version", and leaves it out.
Setting parse_file(const std::string& path);
// TOML that a program wrote, so that its lines mean nothing to the user.
Setting parse_generated(const std::string& source, const std::string& place);
// One TOML value, or a bare word as a text.
Setting parse_value(const std::string& value, const std::string& place);
// `key` is dotted, with numbers for the positions in lists.
void override_setting(Setting& root, const std::string& key, const std::string& value);

}  // namespace tenon::recipe
