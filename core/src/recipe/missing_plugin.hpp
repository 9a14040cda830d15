// Naming the plugin that a run needs, where a recipe asks for a component that nothing offers.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "recipe/names.hpp"
#include "registry/registry.hpp"

namespace tenon::recipe {

struct UnknownComponent : Error {
  UnknownComponent(const std::string& kind, const std::string& name, const std::string& place,
                   const Names& known);

  std::string kind;
  std::string name;
  std::string place;
};

// For run.json: the plugins that Tenon does not ship, each with the components that it offers.
nlohmann::ordered_json describe_added_plugins(const Registry& registry);

// `folder` is the recipe's. If that is a run's, the message names the plugin that it was made with.
[[noreturn]] void fail_for(const UnknownComponent& unknown, const std::string& folder);

}  // namespace tenon::recipe
