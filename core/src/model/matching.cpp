#include "model/matching.hpp"

#include <ranges>
#include <set>

#include "base/shapes.hpp"

namespace tenon::model {
namespace {

using recipe::Names;

// PyTorch's DataParallel puts "module." in front of each name, and Opacus "_module.". torch.compile
// puts "_orig_mod." after the name of the module that it wraps.
std::string unwrapped(const std::string& name, const Variables& variables) {
  constexpr std::string_view kParallel = "module.";
  if (variables.contains(name)) return name;
  std::string plain;
  for (const auto part : std::views::split(name, '.')) {
    const std::string_view word(part.begin(), part.end());
    if (word != "_orig_mod" && word != "_module") plain += text(plain.empty() ? "" : ".", word);
  }
  size_t start = 0;
  // A limit keeps the time linear in the name's length.
  for (int wrappers = 0; wrappers < 4 && !variables.contains(plain.substr(start)); ++wrappers) {
    if (plain.compare(start, kParallel.size(), kParallel) == 0) start += kParallel.size();
  }
  return plain.substr(start);
}

std::string listed(const char* heading, Names names) {
  constexpr size_t kShown = 8;
  if (names.empty()) return {};
  if (names.size() > kShown) {
    names[kShown] = text("and ", names.size() - kShown, " more");
    names.resize(kShown + 1);
  }
  return text("\n  ", heading, ": ", recipe::join(names));
}

std::string layer_of(const std::string& name) { return name.substr(0, name.rfind('.')); }

struct Faults {
  Names missing;
  Names extra;
  Names misshapen;
  std::set<std::string> skips;  // the patterns that would leave them out

  void add(Names& list, const std::string& name, const std::string& detail = "") {
    list.push_back(name + detail);
    skips.insert(layer_of(name));
  }

  // A layer keeps what the file does have for it, such as the weights under a new adapter.
  void add_missing(const std::string& name, const Names& given) {
    const auto is_beside = [&](const std::string& one) { return layer_of(one) == layer_of(name); };
    if (std::ranges::none_of(given, is_beside)) return add(missing, name);
    const std::string ending = name.substr(layer_of(name).size());
    const auto ends_alike = [&](const std::string& one) { return one.ends_with(ending); };
    missing.push_back(name);
    skips.insert(std::ranges::any_of(given, ends_alike) ? name : text("'*", ending, "'"));
  }

  std::string describe() const {
    constexpr size_t kMostInAHead = 4;
    std::string flags;
    for (const std::string& skip : skips) flags += " --init-skip " + skip;
    return listed("missing from the file", missing) + listed("not in the model", extra) +
           listed("of another shape", misshapen) +
           (skips.size() <= kMostInAHead ? "\nTo train without these weights, give" + flags : "");
  }
};

}  // namespace

std::map<std::string, std::string> match_tensors(const WeightStore& file,
                                                 const Variables& variables,
                                                 const recipe::Patterns& skipped) {
  Names known = recipe::names_of(variables);
  const auto is_skipped = [&](const auto& name) { return recipe::any_matches(skipped, name); };
  std::map<std::string, std::string> names;
  Faults faults;
  for (const auto& [stored, shard] : file.names()) {
    const files::Tensor& entry = file.at(stored);
    const std::string name = unwrapped(stored, variables);
    known.push_back(name);
    if (is_skipped(name)) continue;
    const auto variable = variables.find(name);
    if (variable == variables.end() || !variable->second.is_saved()) {
      if (!entry.is_integer_scalar()) faults.add(faults.extra, name);
      continue;
    }
    const auto [earlier, is_first] = names.emplace(name, stored);
    require(is_first, file.path(), " holds '", name, "' twice: as '", earlier->second, "' and as '",
            stored, "'");
    const Shape shape = variable->second.in_file_order(variable->second.shape);
    if (entry.shape != shape) {
      faults.add(faults.misshapen, name, text(" is ", entry.shape, " but must be ", shape));
    }
  }
  const Names given = recipe::names_of(names);
  for (const auto& [name, variable] : variables) {
    if (variable.is_saved() && !is_skipped(name) && !names.contains(name)) {
      faults.add_missing(name, given);
    }
  }
  recipe::require_matches(skipped, known, "tensor of the model or the file");
  if (!faults.skips.empty()) {
    fail(TENON_ERROR_INPUT, file.path(), " does not fit the model:", faults.describe());
  }
  return names;
}

std::map<std::string, std::string> match_tensors(
    const WeightStore& file, const Variables& variables,
    const std::map<std::string, recipe::StoredTensor>& table) {
  std::map<std::string, std::string> names;
  Names missing;
  Names misshapen;
  for (const auto& [name, stored] : table) {
    const auto variable = variables.find(name);
    if (variable == variables.end()) continue;
    Shape shape = variable->second.in_file_order(variable->second.shape);
    if (stored.is_transposed) std::ranges::reverse(shape);
    const bool is_there = file.names().contains(stored.name);
    if (is_there && without_ones(file.at(stored.name).shape) == without_ones(shape)) {
      names[name] = stored.name;
    } else if (stored.is_optional) {
      continue;
    } else if (is_there) {
      misshapen.push_back(
          text(stored.name, " is ", file.at(stored.name).shape, " but must be ", shape));
    } else {
      missing.push_back(stored.name);
    }
  }
  require(missing.empty() && misshapen.empty(), file.path(),
          " does not fit the model's settings:", listed("missing from the file", missing),
          listed("of another shape", misshapen));
  return names;
}

}  // namespace tenon::model
