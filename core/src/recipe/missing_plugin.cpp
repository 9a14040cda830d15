#include "recipe/missing_plugin.hpp"

#include <filesystem>

#include "base/run_files/summary.hpp"
#include "registry/loading/library.hpp"

namespace tenon::recipe {
namespace {

constexpr const char* kHowToLoad = "with --plugin FILE, or put its folder in TENON_PLUGIN_PATH";

std::string prefixed(const std::string& place) { return place.empty() ? "" : place + ": "; }

// Empty unless the folder's run.json knows it.
std::string plugin_of(const std::string& component, const std::string& folder) {
  std::string found;
  guard([&] {
    const nlohmann::json summary = runs::read_summary(folder.empty() ? "./" : folder);
    for (const nlohmann::json& plugin : summary.at("plugins")) {
      if (std::ranges::count(plugin.at("components").get<Names>(), component) == 0) continue;
      const std::string file = plugin.at("file");
      found = text("'", plugin.at("name").get<std::string>(), "'",
                   file.empty() ? "" : " (" + file + ")");
    }
  });
  return found;
}

}  // namespace

UnknownComponent::UnknownComponent(const std::string& kind, const std::string& name,
                                   const std::string& place, const Names& known)
    : Error(TENON_ERROR_INPUT,
            text(prefixed(place), "unknown ", kind, " '", name, "'", suggest(name, known))),
      kind(kind),
      name(name),
      place(place) {}

nlohmann::ordered_json describe_added_plugins(const Registry& registry) {
  auto plugins = nlohmann::ordered_json::array();
  for (const PluginInfo& plugin : registry.plugins) {
    if (plugin.name == "ops" || plugin.path.starts_with(install_root() + "/lib/tenon/")) continue;
    Names components;
    for_each_kind([&](const char*, auto shelf) {
      for (const auto& [key, offering] : registry.*shelf) {
        if (offering.plugin == plugin.name) components.push_back(key);
      }
    });
    plugins.push_back({{"name", plugin.name},
                       {"version", plugin.version},
                       {"file", std::filesystem::path(plugin.path).filename().string()},
                       {"components", components}});
  }
  return plugins;
}

void fail_for(const UnknownComponent& unknown, const std::string& folder) {
  const std::string plugin = plugin_of(unknown.name, folder);
  require(plugin.empty(), prefixed(unknown.place), "the ", unknown.kind, " '", unknown.name,
          "' comes from the plugin ", plugin, ", which is not loaded. Load it ", kHowToLoad);
  // Tenon's own components have no dot in their names.
  const bool is_a_plugins = unknown.name.find('.') != std::string::npos;
  fail(TENON_ERROR_INPUT, unknown.what(),
       is_a_plugins ? text("\nIf it is a plugin's, load that ", kHowToLoad) : "");
}

}  // namespace tenon::recipe
