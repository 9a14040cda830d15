#include "hub/listings.hpp"

#include "../../common/json.hpp"
#include "hub/names.hpp"

namespace tenon::pretrained {
namespace {

constexpr size_t kMaxShards = 1024;
constexpr size_t kMaxListedModules = 64;

std::string listed_path(const nlohmann::json& value, const std::string& origin) {
  require(value.is_string(), origin, " has a path that is not a text");
  const auto& path = value.get_ref<const std::string&>();
  if (is_plain_path(path)) return path;
  fail(TENON_ERROR_INPUT, origin, " names ", value.dump(-1, ' ', true).substr(0, 100),
       ", which is not a plain path within the model's folder");
}

}  // namespace

std::set<std::string> shards_in_index(const std::string& json, const std::string& origin) {
  const nlohmann::json index = parse_json(json, origin);
  const auto map = index.find("weight_map");
  require(map != index.end() && map->is_object() && !map->empty(), origin, " has no weight_map");
  std::set<std::string> shards;
  for (const nlohmann::json& value : *map) {
    const std::string shard = listed_path(value, origin);
    require(shard.ends_with(".safetensors"), origin, " names ", shard,
            ", which is not a safetensors file");
    shards.insert(shard);
    require(shards.size() <= kMaxShards, origin, " is over the limit of ", kMaxShards, " shards");
  }
  return shards;
}

std::set<std::string> configs_of_modules(const std::string& json, const std::string& origin) {
  const nlohmann::json modules = parse_json(json, origin);
  require(modules.is_array(), origin, " is not a list of modules");
  require(modules.size() <= kMaxListedModules, origin, " is over the limit of ", kMaxListedModules,
          " modules");
  std::set<std::string> configs;
  for (const nlohmann::json& module : modules) {
    const auto path = module.find("path");
    if (path == module.end() || (path->is_string() && path->get<std::string>().empty())) continue;
    configs.insert(listed_path(*path, origin) + "/config.json");
  }
  return configs;
}

}  // namespace tenon::pretrained
