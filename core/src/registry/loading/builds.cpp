#include "registry/loading/builds.hpp"

#include <ranges>

#include "registry/loading/devices.hpp"
#include "registry/loading/library.hpp"

namespace tenon {
namespace {

// Opening a device would cost time and memory on one that this process may never use.
bool describes_a_device(const LoadedBackend& backend) {
  int32_t count = 0;
  guard([&] { count = count_devices(backend); });
  for (int32_t index = 0; index < count; ++index) {
    tenon_attrs facts;
    const auto describe = [&] {
      check(backend.table.describe_device(backend.self.get(), index, &facts));
    };
    if (guard(describe) == TENON_OK) return true;
  }
  return false;
}

}  // namespace

std::map<std::string, std::vector<std::string>> find_builds(const std::string& folder) {
  const std::string prefix = folder + "/libtenon_";
  const std::vector<std::string> files = library_files(folder);
  std::map<std::string, std::vector<std::string>> builds;
  // A dot sorts after a hyphen.
  for (const std::string& file : files | std::views::reverse) {
    if (!file.starts_with(prefix)) continue;
    const std::string rest = file.substr(prefix.size());
    builds[rest.substr(0, std::min(rest.find('-'), rest.rfind('.')))].push_back(file);
  }
  return builds;
}

std::string choose_build(const std::string& name, const std::vector<std::string>& files) {
  std::string chosen = files.front();
  if (files.size() == 1) return chosen;
  for (const std::string& file : files) {
    Registry trial;
    guard([&] { trial.add_plugin(open_library(file), file, Admit::kBackendsAndKernels); });
    const auto backend = trial.backends.find(name);
    if (backend == trial.backends.end()) continue;
    chosen = file;
    if (describes_a_device(backend->second)) break;
  }
  return chosen;
}

}  // namespace tenon
