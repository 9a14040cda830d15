// A folder's weights, in one safetensors file or in shards with an index.
#pragma once

#include <set>

#include "config.hpp"
#include "tenon/export.hpp"

namespace tenon::pretrained {

// The file or the index. A folder that has only a pickle is refused.
Path find_weights(const Path& folder);
std::set<std::string> tensor_names(const Path& weights);

// Writes STEM.safetensors as F32, or shards of it and their index, with the job's metadata.
class WeightsWriter {
 public:
  WeightsWriter(ExportJob job, std::string stem) : job_(job), stem_(std::move(stem)) {}

  void add(const std::string& name, const Shape& shape, const std::vector<float>& values);
  void finish();

 private:
  void write(const std::string& file);

  ExportJob job_;
  std::string stem_;
  Json header_ = Json::object();  // these two are of the shard that is being filled
  std::string bytes_;
  Json index_ = Json::object();
  int shards_ = 0;
};

}  // namespace tenon::pretrained
