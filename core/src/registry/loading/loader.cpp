#include "registry/loading/loader.hpp"

#include <cstdlib>

#include "registry/context.hpp"
#include "registry/loading/builds.hpp"
#include "registry/loading/library.hpp"

using tenon::guard;
using tenon::host;
using tenon::non_null;

tenon_context::tenon_context(tenon_plugin_entry_fn standard_ops) {
  registry.add_plugin(standard_ops, "");
  load_place(tenon::install_root() + "/lib/tenon/plugins");
  find_backends(tenon::backends_folder());

  const char* search_path = std::getenv("TENON_PLUGIN_PATH");
  for (const std::string& place : tenon::split_text(search_path ? search_path : "", ':')) {
    if (place.starts_with('/')) {
      load_place(place);
    } else {
      // Code is never loaded from wherever the user happens to be.
      rejected[place] = "TENON_PLUGIN_PATH takes only absolute paths";
    }
  }
  for (const auto& [path, reason] : rejected) {
    host->log(TENON_LOG_WARNING, tenon::text("skipping ", path, ": ", reason).c_str());
  }
}

void tenon_context::load_place(const std::string& place) {
  std::vector<std::string> files;
  if (guard([&] { files = tenon::library_files(place); }) != TENON_OK) {
    rejected[place] = host->last_error();
  }
  for (const std::string& file : files) guard([&] { load_plugin(file); });
}

void tenon_context::find_backends(const std::string& folder) {
  const auto list = [&] { waiting_backends = tenon::find_builds(folder); };
  if (guard(list) != TENON_OK) rejected[folder] = host->last_error();
}

void tenon_context::load_plugin(const std::string& path, tenon::Admit admitted) {
  const std::string file = tenon::resolve_path(path);
  if (loaded_files_.contains(file)) return;
  try {
    registry.add_plugin(tenon::open_library(file), file, admitted);
  } catch (const std::exception& error) {
    rejected[file] = error.what();
    tenon::fail(TENON_ERROR_INPUT, "cannot use the plugin ", file, ": ", error.what());
  }
  rejected.erase(file);
  loaded_files_.insert(file);
}

void tenon_context::load_backend(const std::string& name) {
  const auto waiting = waiting_backends.extract(name);
  // A backend that the user loaded stands in for the shipped one of its name.
  if (waiting.empty() || registry.backends.contains(name)) return;
  const std::string file = tenon::choose_build(name, waiting.mapped());
  const auto load = [&] {
    load_plugin(file, tenon::Admit::kBackendsAndKernels);
    tenon::require(registry.backends.contains(name), file, " offers no backend named '", name, "'");
  };
  if (guard(load) != TENON_OK) broken_backends[name] = host->last_error();
}

void tenon_context::load_backends() {
  while (!waiting_backends.empty()) load_backend(std::string(waiting_backends.begin()->first));
}

namespace tenon {

const Registry& registry_of(const tenon_context* context) {
  return non_null(context, "the context").registry;
}

std::string share_folder() { return install_root() + "/share/tenon"; }

}  // namespace tenon

void tenon_context_destroy(tenon_context* context) { delete context; }

tenon_status tenon_context_load_plugin(tenon_context* context, const char* path) {
  return guard([&] {
    tenon::require(path != nullptr && *path != '\0', "the plugin's path is empty");
    non_null(context, "the context").load_plugin(path);
  });
}

tenon_status tenon_context_add_plugin(tenon_context* context, tenon_plugin_entry_fn entry) {
  return guard([&] {
    tenon::Registry& registry = non_null(context, "the context").registry;
    const tenon_status status = guard([&] { registry.add_plugin(entry, ""); });
    if (status != TENON_OK) tenon::fail(status, "cannot add the plugin: ", host->last_error());
  });
}
