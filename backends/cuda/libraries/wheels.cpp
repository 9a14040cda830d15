#include "libraries/wheels.hpp"

#include <cuda.h>
#include <dlfcn.h>
#include <link.h>

#include <filesystem>
#include <sstream>

#include "tenon/base.hpp"

namespace tenon::cuda {
namespace {

namespace fs = std::filesystem;

constexpr const char* kWheelFolders = "TENON_CUDA_LIBRARY_PATH";

// The first file of that name in the variable's folders, or nothing.
std::string find_on_path(const char* variable, const std::string& name) {
  const char* value = std::getenv(variable);
  std::istringstream folders(value != nullptr ? value : "");
  std::error_code absent;
  for (std::string folder; std::getline(folders, folder, ':');) {
    const fs::path file = fs::path(folder) / name;
    if (!folder.empty() && fs::is_regular_file(file, absent)) return file;
  }
  return {};
}

// The file that the process has loaded under that name, or nothing.
std::string loaded_file(const std::string& name) {
  void* handle = dlopen(name.c_str(), RTLD_LAZY | RTLD_NOLOAD);
  if (handle == nullptr) return {};
  const link_map* map = nullptr;
  dlinfo(handle, RTLD_DI_LINKMAP, static_cast<void*>(&map));
  std::string file = map != nullptr ? map->l_name : "";
  dlclose(handle);
  return file;
}

}  // namespace

std::string locate_library(const std::string& name) {
  if (!loaded_file(name).empty() || !find_on_path("LD_LIBRARY_PATH", name).empty()) return name;
  // cuDNN has one name for every toolkit, so NVRTC tells whether the wheels are for this one.
  if (find_on_path(kWheelFolders, text("libnvrtc.so.", CUDA_VERSION / 1000)).empty()) return name;
  const std::string file = find_on_path(kWheelFolders, name);
  return file.empty() ? name : file;
}

void load_nvrtc_builtins(const std::string& nvrtc_name) {
  void* nvrtc = dlopen(nvrtc_name.c_str(), RTLD_LAZY | RTLD_NOLOAD);
  if (nvrtc == nullptr) return;
  const auto version = reinterpret_cast<int (*)(int*, int*)>(dlsym(nvrtc, "nvrtcVersion"));
  int major = 0;
  int minor = 0;
  if (version != nullptr && version(&major, &minor) == 0) {
    const std::string name = text("libnvrtc-builtins.so.", major, ".", minor);
    // If they are elsewhere, NVRTC looks for them itself.
    dlopen(fs::path(loaded_file(nvrtc_name)).replace_filename(name).c_str(), RTLD_LAZY);
  }
  dlclose(nvrtc);
}

}  // namespace tenon::cuda
