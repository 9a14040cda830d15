// A context: which files are loaded, which wait, and which were rejected.
#pragma once

#include <set>

#include "registry/registry.hpp"

struct tenon_context {
  // Registers the standard ops, and loads the shipped plugins and those on TENON_PLUGIN_PATH.
  explicit tenon_context(tenon_plugin_entry_fn standard_ops);

  // Loading a file again does nothing. A failure is thrown, and kept in `rejected`.
  void load_plugin(const std::string& path, tenon::Admit admitted = tenon::Admit::kEverything);
  // Both keep failures in `broken_backends`.
  void load_backend(const std::string& name);
  void load_backends();

  tenon::Registry registry;
  std::map<std::string, std::string> rejected;                       // the reason, by path
  std::map<std::string, std::vector<std::string>> waiting_backends;  // the builds' paths, by name
  std::map<std::string, std::string> broken_backends;                // the reason, by name
  std::string description;  // the JSON that was last handed out

 private:
  void load_place(const std::string& place);
  void find_backends(const std::string& folder);

  std::set<std::string> loaded_files_;
};
