#include "recipe/outline.hpp"

#include "recipe/blocks.hpp"
#include "recipe/options.hpp"

namespace tenon::recipe {
namespace {

constexpr int kMaxBlockDepth = 16;
constexpr size_t kMaxLayers = 4096;
// Blocks that pass values on to other blocks can multiply them without adding a layer.
constexpr size_t kMaxUnfoldedBytes = size_t{128} << 20;

std::string within(const std::string& outer, const std::string& name) {
  return outer.empty() ? name : text(outer, ".", name);
}

// Checks one key, and leaves the others to whoever knows them.
std::optional<int64_t> integer_of(const Setting& entry, const OptionSpec& spec) {
  const Setting* given = entry.find(spec.name);
  if (given == nullptr) return std::nullopt;
  Setting table;
  table.items.push_back(*given);
  read_options(table, {spec}, "a layer");
  return given->integer;
}

Setting entry_of_type(const Setting& type) {
  text_of(type);
  Setting entry;
  entry.place = type.place;
  entry.items.emplace_back(type).key = "type";
  return entry;
}

}  // namespace

Outline::Outline(Names types, Setting blocks, Patterns frozen)
    : types_(std::move(types)), blocks_(std::move(blocks)), frozen_(std::move(frozen)) {
  // A block hides a layer of its name, so that a new layer breaks no recipe.
  for (const Setting& block : blocks_.items) {
    if (const std::string* layer = match(block.key, types_))
      std::erase(types_, std::string(*layer));
    if (match(block.key, {kSequential}) != nullptr)
      reject(block, "a block cannot be called '", block.key, "'");
  }
  types_.emplace_back(kSequential);
  for (const Setting& block : blocks_.items) types_.push_back(block.key);
  std::ranges::sort(types_);
}

std::vector<PlacedLayer> Outline::place(const Setting& list, const Nest& nest) {
  Placed placed;
  add_list(list, nest, placed);
  return placed;
}

void Outline::add_list(const Setting& list, const Nest& nest, Placed& placed) {
  int64_t position = 0;
  for (const Setting& entry : list.items) add_entry(entry, nest, position, placed);
}

void Outline::add_entry(const Setting& entry, const Nest& nest, int64_t& position, Placed& placed) {
  if (entry.find("type") == nullptr) {
    reject(entry, "a layer must be a table with a 'type', as in { type = \"NAME\" }");
  }
  const Setting* name = entry.find("name");
  if (name != nullptr && text_of(*name).empty()) reject(*name, "'name' is empty");
  const auto repeat = integer_of(entry, option("repeat", TENON_OPTION_INT, "", 0, kMaxLayers));
  const std::string own = name != nullptr ? within(nest.owner, name->text) : "";

  // Copies under one name are a sequence of their own.
  const bool grouped = name != nullptr && repeat;
  if (grouped) ++position;
  int64_t inner_position = 0;
  const auto next_path = [&] {
    return grouped ? within(own, text(inner_position++)) : within(nest.list, text(position++));
  };
  const size_t earlier = placed.size();
  const auto note_end = [&](const std::string& path) {
    if (placed.size() > earlier) placed.back().ends.push_back(path);
  };
  for (int64_t copy = 0; copy < repeat.value_or(1); ++copy) {
    const std::string numbered = next_path();
    const std::string path = name != nullptr && !grouped ? own : numbered;
    add(entry, path, nest, placed);
    note_end(path);
    if (const Setting* activation = entry.find("activation")) {
      add(entry_of_type(*activation), next_path(), nest, placed);
    }
  }
  if (name != nullptr) note_end(own);
}

void Outline::add(const Setting& entry, const std::string& path, Nest nest, Placed& placed) {
  if (nest.depth > kMaxBlockDepth) {
    reject(entry, "layers and blocks may nest at most ", kMaxBlockDepth,
           " deep, and a block cannot use itself");
  }
  if (path.size() > kLongestName) {
    reject(entry, "a layer's whole name may have at most ", kLongestName, " bytes");
  }
  spend(entry);
  if (const auto frozen = integer_of(entry, option("frozen", TENON_OPTION_BOOL, ""))) {
    nest.frozen = *frozen != 0;
  }
  const Setting& given = *entry.find("type");
  const std::string* type = match(text_of(given), types_);
  if (type == nullptr) throw UnknownComponent("layer", given.text, given.place, types_);

  const Nest inner{path, path, nest.frozen, nest.depth + 1};
  if (const Setting* block = blocks_.find(*type)) {
    const Setting body = fill_block(*block, entry, [&](const Setting& part) { spend(part); });
    add(body, path, inner, placed);
    if (const Setting* activation = body.find("activation")) {
      add(entry_of_type(*activation), path + ".activation", inner, placed);
    }
    return;
  }
  if (!paths_.insert(path).second) reject(entry, "two layers have the name '", path, "'");
  if (paths_.size() > kMaxLayers)
    reject(entry, "a recipe may have at most ", kMaxLayers, " layers");
  if (*type == kSequential) {
    read_options(entry, {{"layers", "a list of layers", TENON_OPTION_LAYERS, {}, {}, 0, 0}},
                 "a sequential", entry_keys());
    add_list(*entry.find("layers"), inner, placed);
  } else {
    placed.push_back({entry, path, nest.frozen.value_or(any_matches(frozen_, path)), nest});
  }
}

void Outline::spend(const Setting& setting) {
  spent_bytes_ += sizeof(setting) + setting.key.size() + setting.place.size() + setting.text.size();
  if (spent_bytes_ > kMaxUnfoldedBytes) {
    reject(setting, "blocks and repeats may unfold to at most ", kMaxUnfoldedBytes >> 20, " MiB");
  }
  for (const Setting& item : setting.items) spend(item);
}

Patterns Outline::unmatched_frozen() const {
  Patterns left = frozen_;
  std::erase_if(left, [&](const Pattern& pattern) {
    return std::ranges::any_of(paths_, [&](const auto& path) { return pattern.matches(path); });
  });
  return left;
}

}  // namespace tenon::recipe
