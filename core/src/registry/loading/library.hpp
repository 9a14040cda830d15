// Finding and opening plugin files.
#pragma once

#include <string>
#include <vector>

#include "tenon/plugin.h"

namespace tenon {

// The folder that holds bin, lib and share, found from the core library's own place.
const std::string& install_root();

inline std::string backends_folder() { return install_root() + "/lib/tenon/backends"; }

// The absolute paths of a folder's visible *.so files, sorted; or `place` itself if it is no
// folder.
std::vector<std::string> library_files(const std::string& place);

// The path made absolute, with links resolved as far as it exists.
std::string resolve_path(const std::string& path);

// Opens the library at an absolute path for the life of the process, and finds its entry point.
tenon_plugin_entry_fn open_library(const std::string& path);

}  // namespace tenon
