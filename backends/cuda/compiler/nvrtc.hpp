// Compiles CUDA C++ at run time. It needs no GPU.
#pragma once

#include <cuda_runtime_api.h>

#include <string>

namespace tenon::cuda {

// CUDA 13 dropped the V100.
constexpr int kOldestArchitecture = CUDART_VERSION >= 13000 ? 75 : 70;

// The GPU's own, or the older one that TENON_CUDA_ARCHITECTURE makes it stand in for.
int architecture_to_use(int own);
// Machine code, or PTX for a GPU that NVRTC does not know.
std::string compile(const std::string& source, int architecture);
// Everything but the source that decides what `compile` gives.
std::string compiler_settings(int architecture);
// Loads the library.
std::string nvrtc_version();

}  // namespace tenon::cuda
