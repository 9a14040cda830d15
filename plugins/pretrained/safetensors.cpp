#include "safetensors.hpp"

#include <fmt/format.h>

#include <fstream>

#include "file_names.hpp"

namespace tenon::pretrained {
namespace {

constexpr uint64_t kMostHeaderBytes = uint64_t{16} << 20;
constexpr size_t kShardBytes = size_t{2} << 30;

Json read_header(const Path& file) {
  std::ifstream stream(file, std::ios::binary);
  uint64_t size = 0;
  stream.read(reinterpret_cast<char*>(&size), sizeof(size));
  std::string bytes(std::min(size, kMostHeaderBytes), '\0');
  require(size <= kMostHeaderBytes && stream.read(bytes.data(), std::ssize(bytes)).good(),
          file.string(), " is no safetensors file. If git cloned it, run 'git lfs pull'");
  return parse_json(bytes, "the header of " + file.string());
}

}  // namespace

Path find_weights(const Path& folder) {
  for (const char* name : {kWeightsFile, kIndexFile}) {
    if (exists(folder / name)) return folder / name;
  }
  for (const char* name : kPickleFiles) {
    require(!exists(folder / name), (folder / name).string(),
            " holds the weights as a pickle, which can run code and is never opened; save the "
            "model again with transformers, which writes model.safetensors");
  }
  fail(TENON_ERROR_INPUT, folder.string(), " has no model.safetensors");
}

std::set<std::string> tensor_names(const Path& weights) {
  const Json by_name = weights.extension() == ".json" ? Config(weights).part("weight_map").json()
                                                      : read_header(weights);
  std::set<std::string> names;
  for (const auto& entry : by_name.items()) names.insert(entry.key());
  return names;
}

void WeightsWriter::add(const std::string& name, const Shape& shape,
                        const std::vector<float>& values) {
  if (bytes_.size() >= kShardBytes) write(fmt::format("{}-{:05}.safetensors", stem_, ++shards_));
  const size_t start = bytes_.size();
  bytes_.append(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float));
  header_[name] = {{"dtype", "F32"}, {"shape", shape}, {"data_offsets", {start, bytes_.size()}}};
}

void WeightsWriter::finish() {
  if (shards_ == 0) return write(stem_ + ".safetensors");
  write(fmt::format("{}-{:05}.safetensors", stem_, ++shards_));
  job_.write(stem_ + ".safetensors.index.json",
             Json{{"metadata", Json::object()}, {"weight_map", index_}}.dump(2));
}

void WeightsWriter::write(const std::string& file) {
  for (const auto& entry : header_.items()) index_[entry.key()] = file;
  // It says whether the weights are private, so that a later run can tell.
  Json metadata = job_.metadata();
  metadata.erase("data");
  metadata["format"] = "pt";
  header_["__metadata__"] = metadata;
  std::string header = std::exchange(header_, Json::object()).dump();
  header.resize((header.size() + 7) / 8 * 8, ' ');
  const uint64_t size = header.size();
  bytes_.insert(0, std::string(reinterpret_cast<const char*>(&size), sizeof(size)) + header);
  job_.write(file, std::exchange(bytes_, {}));
}

}  // namespace tenon::pretrained
