// From a recipe's tables to uses of components.
#pragma once

#include "recipe/job.hpp"
#include "recipe/options.hpp"
#include "recipe/outline.hpp"

namespace tenon::recipe {

// Empty if `parent` has no such table.
Setting table_of(const Setting& parent, const char* name);

class Resolver {
 public:
  // `root` is the recipe, for its blocks and its frozen layers.
  explicit Resolver(const Registry& registry, const Setting& root = {});

  // `placed` is given for a layer.
  template <class Table>
  UseOf<Table> use(const Offering<Table>& offering, const Setting& table, const std::string& kind,
                   const std::string& path, const Names& other_keys,
                   const PlacedLayer* placed = nullptr) {
    const std::string owner = text("the ", kind, " '", offering.name, "'");
    UseOf<Table> use;
    use.type = offering.name;
    use.path = path;
    use.title = text(table.place, ": ", owner);
    use.self = offering.self;
    use.calls = offering.table;
    use.options = read_options(table, offering.options, owner, other_keys);
    for (const OptionSpec& spec : offering.options) {
      if (spec.kind != TENON_OPTION_LAYERS) continue;
      const auto list = setting_for(table, spec, owner);
      use.layers[spec.name] = layers(list ? &*list : nullptr,
                                     placed != nullptr ? placed->nest_of(spec.name)
                                                       : beside_model(text(path, ".", spec.name)));
    }
    return use;
  }

  // The component that `table` names with its key "type". An empty `fallback` requires it.
  template <class Table>
  UseOf<Table> typed(const Setting& table, const Offerings<Table>& offerings, const char* kind,
                     const char* fallback, Names other_keys = {}) {
    const auto type = setting_for(table, option("type", TENON_OPTION_TEXT, fallback), kind);
    if (!type) reject(table, "[", kind, "] needs 'type', one of: ", join(names_of(offerings)));
    const auto offering = find_offering(offerings, kind, text_of(*type), type->place);
    other_keys.insert(other_keys.begin(), "type");
    return use(offering, table, kind, kind, other_keys);
  }

  // The layers of [model]. They come before all others.
  std::vector<LayerUse> model_layers(const Setting& model);
  Patterns unmatched_frozen() const { return outline_.unmatched_frozen(); }
  std::vector<LayerUse> layers(const Setting* list, const Nest& nest);
  // For a list of that name which the model's frozen patterns do not reach.
  static Nest beside_model(const std::string& name) { return {name, name, false}; }

 private:
  const Registry& registry_;
  Outline outline_;
};

}  // namespace tenon::recipe
