// The JSON files of a model's folder, read with errors that name the file and the key.
#pragma once

#include <filesystem>

#include "../common/json.hpp"

namespace tenon::pretrained {

using Json = nlohmann::json;
using Path = std::filesystem::path;

// The bytes of a file that has at most `most`.
std::string read_bytes(const Path& file, uint64_t most);

class Config {
 public:
  explicit Config(const Path& file);
  Config(Json json, std::string place) : json_(std::move(json)), place_(std::move(place)) {}

  const Json& json() const { return json_; }
  const std::string& place() const { return place_; }

  // A key that is null counts as absent, and one without a fallback is required.
  bool has(const char* key) const { return json_.contains(key) && !json_.at(key).is_null(); }
  int64_t count(const char* key, std::optional<int64_t> fallback = {}) const;  // 1 to 2^24
  int64_t index(const char* key, int64_t fallback) const;                      // 0 to 2^24
  double real(const char* key, std::optional<double> fallback = {}) const;
  bool flag(const char* key, bool fallback) const;
  std::string word(const char* key, std::optional<std::string> fallback = {}) const;
  // One number stands for `size` of them.
  std::vector<double> reals(const char* key, size_t size) const;
  Config part(const char* key) const;

  // Refuses any other value of a setting, which may be absent.
  void expect(const char* key, const Json& supported) const;
  [[noreturn]] void refuse(const char* key, const std::string& supported) const;

 private:
  const Json& at(const char* key, bool (Json::*is_right)() const noexcept, const char* kind) const;

  Json json_;
  std::string place_;
};

}  // namespace tenon::pretrained
