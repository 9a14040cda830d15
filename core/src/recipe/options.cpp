#include "recipe/options.hpp"

#include <fmt/format.h>

#include <cmath>

namespace tenon::recipe {
namespace {

using Kind = Setting::Kind;

// As TOML writes it, so that 32.0 does not look like a whole number.
std::string with_point(double real) {
  const std::string digits = fmt::format("{}", real);
  return digits.find_first_not_of("-0123456789") == std::string::npos ? digits + ".0" : digits;
}

std::string describe(const Setting& setting) {
  switch (setting.kind) {
    case Kind::kTable:
      return "a table";
    case Kind::kList:
      return "a list";
    case Kind::kInteger:
      return text(setting.integer);
    case Kind::kReal:
      return with_point(setting.real);
    case Kind::kBoolean:
      return setting.integer != 0 ? "true" : "false";
    case Kind::kText:
      return text("the text \"", setting.text, "\"");
    default:
      return "a date";
  }
}

void expect(bool holds, const Setting& setting, const std::string& key, const std::string& wanted) {
  if (!holds) reject(setting, "'", key, "' must be ", wanted, ", not ", describe(setting));
}

void check_number(const Setting& setting, const OptionSpec& spec, bool whole) {
  expect(setting.kind == Kind::kInteger || (!whole && setting.kind == Kind::kReal), setting,
         spec.name, whole ? "a whole number" : "a number");
  expect(std::isfinite(setting.real), setting, spec.name, "finite");
  if (spec.minimum >= spec.maximum) return;
  expect(setting.real >= spec.minimum, setting, spec.name,
         fmt::format("at least {}", spec.minimum));
  expect(setting.real <= spec.maximum, setting, spec.name, fmt::format("at most {}", spec.maximum));
}

template <class Number>
std::vector<Number> numbers(const Setting& setting, const OptionSpec& spec, bool may_be_list,
                            Number Setting::* field) {
  std::vector<Number> values;
  const auto take = [&](const Setting& item) {
    check_number(item, spec, std::is_integral_v<Number>);
    values.push_back(item.*field);
  };
  if (may_be_list && setting.kind == Kind::kList) {
    std::ranges::for_each(setting.items, take);
  } else {
    take(setting);
  }
  return values;
}

std::string choice(const Setting& setting, const OptionSpec& spec) {
  const std::string& word = text_of(setting);
  if (spec.choices.empty()) return word;
  const std::string* found = match(word, spec.choices);
  if (found == nullptr) {
    reject(setting, "'", spec.name, "' cannot be '", word, "'", suggest(word, spec.choices));
  }
  return *found;
}

Names texts(const Setting& setting) {
  Names values;
  for (Setting item : setting.kind == Kind::kList ? setting.items : std::vector{setting}) {
    item.key = setting.key;
    values.push_back(item.kind == Kind::kInteger ? text(item.integer) : text_of(item));
  }
  return values;
}

Names keys_of_lists(const Setting& table) {
  expect(table.kind == Kind::kTable, table, table.key, "a table, as in { ward = [\"a\", \"b\"] }");
  Names keys;
  for (const Setting& item : table.items) keys.push_back(item.key);
  return keys;
}

tenon_attrs::Entry entry_for(const Setting& setting, const OptionSpec& spec) {
  switch (spec.kind) {
    case TENON_OPTION_INT:
    case TENON_OPTION_INTS:
      if (setting.kind == Kind::kText && spec.kind == TENON_OPTION_INTS && !spec.choices.empty()) {
        return choice(setting, spec);
      }
      return numbers(setting, spec, spec.kind == TENON_OPTION_INTS, &Setting::integer);
    case TENON_OPTION_REAL:
    case TENON_OPTION_REALS:
      return numbers(setting, spec, spec.kind == TENON_OPTION_REALS, &Setting::real);
    case TENON_OPTION_BOOL:
      expect(setting.kind == Kind::kBoolean, setting, spec.name, "true or false");
      return Shape{setting.integer};
    case TENON_OPTION_TEXT:
      return choice(setting, spec);
    case TENON_OPTION_TEXTS:
      return texts(setting);
    case TENON_OPTION_LISTS:
      return keys_of_lists(setting);
    case TENON_OPTION_LAYERS:
      expect(setting.kind == Kind::kList, setting, spec.name, "a list of layers");
      return Shape{std::ssize(setting.items)};
    default:
      fail(TENON_ERROR_UNSUPPORTED, setting.place, ": '", spec.name,
           "' is of a kind that this version of Tenon does not know");
  }
}

}  // namespace

const std::string& text_of(const Setting& setting) {
  expect(setting.kind == Kind::kText, setting, setting.key, "a text in quotes");
  if (setting.text.find('\0') != std::string::npos) {
    reject(setting, "'", setting.key, "' contains a null character");
  }
  return setting.text;
}

void check_keys(const Setting& table, const Names& valid, const std::string& owner) {
  for (const Setting& item : table.items) {
    if (std::ranges::find(valid, item.key) == valid.end()) {
      reject(item, "unknown key '", item.key, "' in ", owner, suggest(item.key, valid));
    }
  }
}

std::optional<Setting> setting_for(const Setting& table, const OptionSpec& spec,
                                   const std::string& owner) {
  if (const Setting* given = table.find(spec.name)) return *given;
  if (!spec.fallback) {
    reject(table, owner, " needs '", spec.name, "'", spec.help.empty() ? "" : ": ", spec.help);
  }
  if (spec.fallback->empty()) return std::nullopt;
  Setting fallback = parse_value(*spec.fallback, text(table.place, ": a default of ", owner));
  fallback.key = spec.name;
  if (table.defaults) table.defaults->push_back(fallback);
  return fallback;
}

tenon_attrs read_options(const Setting& table, const std::vector<OptionSpec>& specs,
                         const std::string& owner, Names other_keys) {
  for (const OptionSpec& spec : specs) other_keys.push_back(spec.name);
  check_keys(table, other_keys, owner);
  tenon_attrs options;
  for (const OptionSpec& spec : specs) {
    if (const auto setting = setting_for(table, spec, owner)) {
      options.entries[spec.name] = entry_for(*setting, spec);
      if (spec.kind != TENON_OPTION_LISTS) continue;
      for (const Setting& list : setting->items) {
        options.entries[text(spec.name, ".", list.key)] = texts(list);
      }
    }
  }
  return options;
}

}  // namespace tenon::recipe
