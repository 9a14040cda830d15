// The recipe and data functions of train.h.
#include "base/file.hpp"
#include "recipe/job.hpp"
#include "recipe/options.hpp"
#include "registry/context.hpp"
#include "tenon/train.h"

namespace tenon::recipe {
namespace {

constexpr std::string_view kExtension = ".toml";

Names shipped_names() {
  Names names;
  for (const std::string& file : files::list_folder(share_folder() + "/recipes")) {
    if (file.ends_with(kExtension))
      names.push_back(file.substr(0, file.size() - kExtension.size()));
  }
  std::ranges::sort(names);
  return names;
}

std::string recipe_path(const std::string& name) {
  if (name.find_first_of("/.") != std::string::npos) return name;
  const Names names = shipped_names();
  if (const std::string* found = match(name, names)) {
    return text(share_folder(), "/recipes/", *found, kExtension);
  }
  require(files::exists(name), "there is no file or shipped recipe '", name, "'",
          suggest(name, names));
  return name;
}

std::string fetch(const Registry& registry, const std::string& name, const char* root) {
  Offerings<tenon_data_source> sets = registry.data_sources;
  std::erase_if(sets, [](const auto& entry) { return entry.second.table.fetch == nullptr; });
  tenon_attrs result;
  // A data set's name has neither an owner nor a revision.
  const auto* model =
      name.find_first_of("/@") != std::string::npos ? find_model_source(registry, name) : nullptr;
  if (model != nullptr && model->table.fetch != nullptr) {
    require(or_empty(root).empty(),
            "a model goes to the hub's cache; set HF_HOME to choose its place");
    call_plugin("the model source",
                [&] { return model->table.fetch(model->self.get(), name.c_str(), &result); });
    return AttrsView(&result).string("path");
  }
  const auto set = find_offering(sets, "data set", name, "");
  call_plugin("the data source", [&] { return set.table.fetch(set.self.get(), root, &result); });
  return AttrsView(&result).string("path");
}

}  // namespace
}  // namespace tenon::recipe

using tenon::guard;
using tenon::non_null;

tenon_status tenon_recipe_open(const char* name, tenon_recipe** recipe) {
  return guard([&] {
    tenon_recipe*& result = non_null(recipe, "the place for the recipe");
    if (non_null(name, "the recipe's name") == '\0') {
      result = new tenon_recipe{"", "", tenon::recipe::parse_generated("", "the recipe")};
      return;
    }
    const std::string path = tenon::recipe::recipe_path(name);
    result = new tenon_recipe{name, path.substr(0, path.rfind('/') + 1),
                              tenon::recipe::parse_file(path)};
  });
}

void tenon_recipe_destroy(tenon_recipe* recipe) { delete recipe; }

tenon_status tenon_recipe_set(tenon_recipe* recipe, const char* key, const char* value) {
  return guard([&] {
    tenon::recipe::override_setting(non_null(recipe, "the recipe").root, &non_null(key, "the key"),
                                    &non_null(value, "the value"));
  });
}

tenon_status tenon_recipe_list(const char** names) {
  return guard([&] {
    thread_local std::string lines;
    lines.clear();
    for (const std::string& name : tenon::recipe::shipped_names()) lines += name + '\n';
    non_null(names, "the place for the names") = lines.c_str();
  });
}

tenon_status tenon_data_fetch(tenon_context* context, const char* name, const char* root,
                              const char** path) {
  return guard([&] {
    thread_local std::string folder;
    const char*& result = non_null(path, "the place for the path");
    folder = tenon::recipe::fetch(tenon::registry_of(&non_null(context, "the context")),
                                  &non_null(name, "the set's name"), root);
    result = folder.c_str();
  });
}
