// Tensors by name, in their own types, from one mapped file or from several.
#pragma once

#include "base/safetensors.hpp"

namespace tenon::model {

class WeightStore {
 public:
  // A safetensors file, or the JSON index of its shards, as Hugging Face writes it.
  explicit WeightStore(const std::string& path);
  explicit WeightStore(files::SafetensorsFile file);

  // The weights that a folder holds, whole or in shards. Any other path stays as it is.
  static std::string path_in(const std::string& path);

  const std::string& path() const { return path_; }
  const std::vector<files::SafetensorsFile>& files() const { return files_; }
  // Each tensor's file, by number.
  const std::map<std::string, size_t>& names() const { return names_; }
  const files::Tensor& at(const std::string& name) const;
  std::vector<float> read(const std::string& name) const;

 private:
  void add(files::SafetensorsFile file);

  std::string path_;
  std::vector<files::SafetensorsFile> files_;
  std::map<std::string, size_t> names_;
};

// BLAKE2b of the tensors' names, types and values, in hex, in whatever order they come.
std::string hash_tensors(std::vector<files::Tensor> tensors);

}  // namespace tenon::model
