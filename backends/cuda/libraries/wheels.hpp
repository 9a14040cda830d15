// Finds NVIDIA's libraries in TENON_CUDA_LIBRARY_PATH, where Python lists its wheels' folders.
#pragma once

#include <string>

namespace tenon::cuda {

// What to open for a library's name. One that the process has loaded, or that is on
// LD_LIBRARY_PATH, comes before the wheels', and the loader's other places come after.
std::string locate_library(const std::string& name);

// NVRTC opens its builtins by name alone, so a wheel's would not be found unless they are loaded.
void load_nvrtc_builtins(const std::string& nvrtc_name);

}  // namespace tenon::cuda
