#include "recipe/resolver.hpp"

#include "recipe/blocks.hpp"

namespace tenon::recipe {

Setting table_of(const Setting& parent, const char* name) {
  const Setting* found = parent.find(name);
  if (found == nullptr) {
    Setting empty;
    empty.place = parent.place;
    return empty;
  }
  if (found->kind != Setting::Kind::kTable) {
    reject(*found, "'", name, "' must be a table: [", name, "]");
  }
  return *found;
}

Resolver::Resolver(const Registry& registry, const Setting& root)
    : registry_(registry),
      outline_(names_of(registry.layers), table_of(root, "blocks"),
               read_patterns(table_of(root, "model").find("frozen"))) {}

std::vector<LayerUse> Resolver::model_layers(const Setting& model) {
  std::vector<LayerUse> uses = layers(model.find("layers"), {});
  if (uses.empty()) reject(model, "[model] needs 'layers', a list of at least one layer");
  return uses;
}

std::vector<LayerUse> Resolver::layers(const Setting* list, const Nest& nest) {
  std::vector<LayerUse> uses;
  if (list == nullptr) return uses;
  for (const PlacedLayer& placed : outline_.place(*list, nest)) {
    const Setting& type = *placed.table.find("type");
    const auto offering = find_offering(registry_.layers, "layer", type.text, type.place);
    LayerUse layer{use(offering, placed.table, "layer", placed.path, entry_keys(), &placed)};
    layer.title = text(placed.table.place, ": layer ", placed.path, " (", offering.name, ")");
    layer.frozen = placed.frozen;
    layer.ends = placed.ends;
    uses.push_back(std::move(layer));
  }
  return uses;
}

}  // namespace tenon::recipe
