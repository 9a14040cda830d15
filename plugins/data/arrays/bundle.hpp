// A file of several named arrays: NumPy's .npz, or safetensors.
#pragma once

#include <functional>
#include <map>

#include "tables/npy.hpp"

namespace tenon::data {

// Each array's name, and what opens it. That unpacks the array if need be.
using Bundle = std::map<std::string, std::function<std::unique_ptr<NpyFile>()>>;

bool is_named_as_bundle(const std::string& path);
// A .npz file, unless it is named as safetensors.
Bundle open_bundle(const std::string& path, Discretion discretion);
Bundle open_safetensors(const std::string& path, Discretion discretion);

// For a message.
std::string list_names(const Bundle& bundle);

}  // namespace tenon::data
