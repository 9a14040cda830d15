#include "model/weight_store.hpp"

#include <fmt/ranges.h>
#include <sodium.h>

#include <filesystem>
#include <nlohmann/json.hpp>
#include <set>

#include "base/parallel.hpp"
#include "base/run_files/layout.hpp"

namespace tenon::model {
namespace {

std::map<std::string, std::string> read_index(const std::string& path) {
  constexpr uint64_t kMostBytes = uint64_t{16} << 20;
  const files::InputFile file(path);
  require(file.size() <= kMostBytes, path, " is too large for an index of shards");
  const auto index = nlohmann::json::parse(file.read(0, file.size()), nullptr, false);
  const auto map =
      index.is_object() ? index.value("weight_map", nlohmann::json()) : nlohmann::json();
  require(map.is_object() &&
              std::all_of(map.begin(), map.end(), std::mem_fn(&nlohmann::json::is_string)),
          path, " is no index of shards: it needs a 'weight_map' from tensors to files");
  return map;
}

std::string hash_bytes(std::string_view bytes) {
  std::array<uint8_t, crypto_generichash_BYTES> digest{};
  crypto_generichash(digest.data(), digest.size(), reinterpret_cast<const uint8_t*>(bytes.data()),
                     bytes.size(), nullptr, 0);
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

}  // namespace

WeightStore::WeightStore(const std::string& path) : path_(path) {
  if (!path.ends_with(".json")) {
    add(files::SafetensorsFile(path));
    return;
  }
  const std::map<std::string, std::string> index = read_index(path);
  std::set<std::string> shards;
  for (const auto& [name, shard] : index) {
    require(shard.find('/') == std::string::npos, path, ": the shard '", shard,
            "' must lie beside the index");
    if (!shards.insert(shard).second) continue;
    add(files::SafetensorsFile(std::filesystem::path(path).replace_filename(shard)));
  }
  for (const auto& [name, shard] : index) {
    require(names_.contains(name), path, " puts '", name, "' in ", shard, ", which lacks it");
  }
}

WeightStore::WeightStore(files::SafetensorsFile file) : path_(file.path()) { add(std::move(file)); }

std::string WeightStore::path_in(const std::string& path) {
  if (std::error_code absent; !std::filesystem::is_directory(path, absent)) return path;
  const std::string whole = std::filesystem::path(path) / runs::kModelFile;
  const std::string index = whole + ".index.json";
  return !files::exists(whole) && files::exists(index) ? index : whole;
}

void WeightStore::add(files::SafetensorsFile file) {
  for (const auto& [name, tensor] : file.entries()) {
    const auto [known, is_new] = names_.emplace(name, files_.size());
    if (is_new) continue;
    fail(TENON_ERROR_INPUT, file.path(), " holds '", name, "', and so does ",
         files_[known->second].path());
  }
  files_.push_back(std::move(file));
}

const files::Tensor& WeightStore::at(const std::string& name) const {
  return files_[names_.at(name)].entries().at(name);
}

std::vector<float> WeightStore::read(const std::string& name) const {
  return files_[names_.at(name)].read(name);
}

std::string hash_tensors(std::vector<files::Tensor> tensors) {
  if (sodium_init() < 0) fail(TENON_ERROR_FAILED, "libsodium cannot start");
  std::ranges::sort(tensors, {}, &files::Tensor::name);
  std::vector<std::string> lines(tensors.size());
  for_each_in_parallel(tensors.size(), [&](size_t i) {
    const files::Tensor& tensor = tensors[i];
    lines[i] = text(tensor.name, " ", tensor.dtype, tensor.shape, hash_bytes(tensor.bytes));
  });
  return hash_bytes(fmt::format("{}", fmt::join(lines, "\n")));
}

}  // namespace tenon::model
