#include "recipe/setting.hpp"

#include <toml++/toml.h>

#include <charconv>

#include "base/file.hpp"

namespace tenon::recipe {
namespace {

using Kind = Setting::Kind;

constexpr size_t kMaxBytes = size_t{64} << 20;
constexpr int kMaxDepth = 32;
// The parser limits nested brackets, but recurses without limit on the dots of a key.
constexpr int kMaxDots = 4096;

// Gives the end of the string that opens at `at`, or of the line if it is not closed there.
size_t skip_string(std::string_view source, size_t at) {
  const char quote = source[at];
  const std::string_view triple = quote == '"' ? "\"\"\"" : "'''";
  const bool is_long = source.substr(at).starts_with(triple);
  for (at += is_long ? 3 : 1; at < source.size(); ++at) {
    if (source[at] == '\\' && quote == '"') {
      ++at;
    } else if (is_long && source.substr(at).starts_with(triple)) {
      return std::min(source.find_first_not_of(quote, at), source.size()) - 1;
    } else if (!is_long && (source[at] == quote || source[at] == '\n')) {
      break;
    }
  }
  return at;
}

// A run's recipe may list a name and a mean for each of thousands of columns. No key is followed by
// a comma.
int64_t count_key_dots(std::string_view source) {
  int64_t dots = 0;
  for (size_t at = 0; at < source.size(); ++at) {
    if (source[at] == '"' || source[at] == '\'') {
      at = skip_string(source, at);
    } else if (source[at] == '#') {
      at = std::min(source.find('\n', at), source.size());
    } else if (source[at] == '.') {
      const size_t end = source.find_first_not_of("0123456789e+-", at + 1);
      if (end == source.npos || source[end] != ',') ++dots;
    }
  }
  return dots;
}

void check_limits(std::string_view source, const std::string& place) {
  require(source.size() <= kMaxBytes, place, ": a recipe may have at most ", kMaxBytes >> 20,
          " MiB");
  require(count_key_dots(source) <= kMaxDots, place, ": a recipe may have at most ", kMaxDots,
          " dots, which limits how deep its keys nest");
}

Setting convert(const toml::node& node, const std::string& origin, bool overridden, int depth) {
  Setting setting;
  setting.overridden = overridden;
  setting.place = overridden || depth == 0 ? origin : text(origin, ":", node.source().begin.line);
  if (depth > kMaxDepth) reject(setting, "tables and lists may nest at most ", kMaxDepth, " deep");
  if (const auto* table = node.as_table()) {
    for (const auto& [key, item] : *table) {
      setting.items.push_back(convert(item, origin, overridden, depth + 1));
      setting.items.back().key = key.str();
    }
  } else if (const auto* list = node.as_array()) {
    setting.kind = Kind::kList;
    for (const toml::node& item : *list) {
      setting.items.push_back(convert(item, origin, overridden, depth + 1));
    }
  } else if (const auto* integer = node.as_integer()) {
    setting.kind = Kind::kInteger;
    setting.integer = integer->get();
    setting.real = static_cast<double>(setting.integer);
  } else if (const auto* real = node.as_floating_point()) {
    setting.kind = Kind::kReal;
    setting.real = real->get();
  } else if (const auto* boolean = node.as_boolean()) {
    setting.kind = Kind::kBoolean;
    setting.integer = boolean->get() ? 1 : 0;
  } else if (const auto* string = node.as_string()) {
    setting.kind = Kind::kText;
    setting.text = string->get();
  } else {
    setting.kind = Kind::kDate;
  }
  return setting;
}

Setting without_version(Setting root) {
  const auto version = std::ranges::find(root.items, "version", &Setting::key);
  if (version == root.items.end()) return root;
  if (version->kind != Kind::kInteger || version->integer < 1) {
    reject(*version, "'version' is that of the recipe format, and must be ", kRecipeVersion);
  }
  if (version->integer > kRecipeVersion) {
    reject(*version, "this recipe was written by a newer Tenon: its format version is ",
           version->integer, ", and this one reads version ", kRecipeVersion);
  }
  root.items.erase(version);
  return root;
}

// Makes the entry if `parent` is a table that lacks it.
Setting& child(Setting& parent, const std::string& name, const Setting& blame) {
  if (parent.kind == Kind::kList) {
    size_t position = 0;
    const auto [end, error] = std::from_chars(name.data(), name.data() + name.size(), position);
    if (error != std::errc() || *end != '\0' || position >= parent.items.size()) {
      reject(blame, "'", parent.key, "' is a list of ", parent.items.size(),
             " entries, counted from 0, and has no entry '", name, "'");
    }
    return parent.items[position];
  }
  if (parent.kind != Kind::kTable) reject(blame, "'", parent.key, "' is not a table");
  const auto found = std::ranges::find(parent.items, name, &Setting::key);
  if (found != parent.items.end()) return *found;
  Setting& added = parent.items.emplace_back();
  added.key = name;
  added.place = blame.place;
  return added;
}

}  // namespace

Setting parse_file(const std::string& path) {
  const std::string source = files::read_start(path, kMaxBytes + 1);
  check_limits(source, path);
  try {
    return without_version(convert(toml::parse(source), path, false, 0));
  } catch (const toml::parse_error& error) {
    fail(TENON_ERROR_INPUT, path, ":", error.source().begin.line,
         ": not valid TOML: ", error.description());
  }
}

Setting parse_generated(const std::string& source, const std::string& place) {
  check_limits(source, place);
  try {
    return convert(toml::parse(source), place, true, 0);
  } catch (const toml::parse_error& error) {
    fail(TENON_ERROR_INPUT, place, ": not valid TOML: ", error.description());
  }
}

Setting parse_value(const std::string& value, const std::string& place) {
  check_limits(value, place);
  try {
    const toml::table table = toml::parse("value = " + value);
    Setting setting = convert(*table.get("value"), place, true, 0);
    if (table.size() == 1 && setting.kind != Kind::kDate) return setting;
  } catch (const toml::parse_error& error) {
    require(value.find_first_of("[{\"'") != 0, place, ": not valid TOML: ", error.description());
  }
  return convert(toml::value<std::string>(value), place, true, 0);
}

void override_setting(Setting& root, const std::string& key, const std::string& value) {
  constexpr size_t kShown = 80;
  Setting parsed = parse_value(value, "the setting " + text(key, "=", value).substr(0, kShown));
  const auto dots = std::ranges::count(key, '.');
  const bool names_table = dots > 0 || parsed.kind == Kind::kTable;
  if (!names_table || dots >= kMaxDepth || text(".", key, ".").find("..") != std::string::npos) {
    reject(parsed, "the key must look like table.key, as in train.epochs");
  }
  Setting* target = &root;
  for (size_t start = 0; start < key.size();) {
    const size_t end = std::min(key.find('.', start), key.size());
    target = &child(*target, key.substr(start, end - start), parsed);
    start = end + 1;
  }
  parsed.key = target->key;
  *target = std::move(parsed);
}

}  // namespace tenon::recipe
