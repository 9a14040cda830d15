// Files that are installed beside a shipped plugin, and the modules among them that it loads on
// demand.
#pragma once

#include <dlfcn.h>

#include <filesystem>

#include "tenon/base.hpp"

namespace tenon {

// Relative to lib/tenon/plugins, where the calling library is.
inline std::string from_plugin_folder(const std::string& relative) {
  Dl_info library{};
  dladdr(static_cast<const void*>(&host), &library);
  const auto folder = std::filesystem::canonical(library.dli_fname).parent_path();
  return (folder / relative).lexically_normal();
}

// `module` is in lib/tenon, and stays loaded. `purpose` completes "cannot ...".
inline void* module_function(const std::string& module, const char* name,
                             const std::string& purpose) {
  void* library = dlopen(from_plugin_folder("../" + module).c_str(), RTLD_NOW | RTLD_LOCAL);
  void* function = library != nullptr ? dlsym(library, name) : nullptr;
  if (function == nullptr) fail(TENON_ERROR_FAILED, "cannot ", purpose, ": ", dlerror());
  return function;
}

}  // namespace tenon
