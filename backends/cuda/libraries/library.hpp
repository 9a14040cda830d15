// NVIDIA's libraries are opened when first needed: most jobs need few of them, and each takes a
// good part of a small job's time to load.
#pragma once

#include "libraries/wheels.hpp"
#include "tenon/library.hpp"

namespace tenon::cuda {

class Library : public tenon::Library {
 public:
  explicit Library(const std::string& file)
      : tenon::Library(locate_library(file), "CUDA", "CUDA and cuDNN modules") {
    if (file.starts_with("libnvrtc.")) load_nvrtc_builtins(file);
  }
};

}  // namespace tenon::cuda
