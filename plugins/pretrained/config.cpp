#include "config.hpp"

#include <fstream>

namespace tenon::pretrained {
namespace {

constexpr uint64_t kMostConfigBytes = uint64_t{16} << 20;
constexpr int64_t kMostCount = 1 << 24;

}  // namespace

std::string read_bytes(const Path& file, uint64_t most) {
  std::error_code error;
  const uint64_t size = std::filesystem::file_size(file, error);
  require(!error, "cannot read ", file.string(), ": ", error.message());
  require(size <= most, file.string(), " may have at most ", most >> 20, " MiB");
  std::string bytes(size, '\0');
  std::ifstream stream(file, std::ios::binary);
  require(stream.read(bytes.data(), std::ssize(bytes)).good(), "cannot read ", file.string());
  return bytes;
}

Config::Config(const Path& file)
    : Config(parse_json(read_bytes(file, kMostConfigBytes), file), file) {}

const Json& Config::at(const char* key, bool (Json::*is_right)() const noexcept,
                       const char* kind) const {
  require(has(key), place_, " has no '", key, "'");
  require((json_.at(key).*is_right)(), place_, ": '", key, "' must be ", kind);
  return json_.at(key);
}

int64_t Config::index(const char* key, int64_t fallback) const {
  if (!has(key)) return fallback;
  const uint64_t value = at(key, &Json::is_number_unsigned, "a whole number from 0 on");
  require(value <= kMostCount, place_, ": '", key, "' must be at most ", kMostCount);
  return static_cast<int64_t>(value);
}

int64_t Config::count(const char* key, std::optional<int64_t> fallback) const {
  const int64_t value = index(key, fallback.value_or(0));
  require(value > 0, place_, " needs '", key, "', a whole number above 0");
  return value;
}

double Config::real(const char* key, std::optional<double> fallback) const {
  return !has(key) && fallback ? *fallback : at(key, &Json::is_number, "a number").get<double>();
}

bool Config::flag(const char* key, bool fallback) const {
  return has(key) ? at(key, &Json::is_boolean, "true or false").get<bool>() : fallback;
}

std::string Config::word(const char* key, std::optional<std::string> fallback) const {
  return !has(key) && fallback ? *fallback : at(key, &Json::is_string, "a text").get<std::string>();
}

std::vector<double> Config::reals(const char* key, size_t size) const {
  if (!has(key) || !json_.at(key).is_array()) return std::vector(size, real(key));
  const Json& list = json_.at(key);
  require(
      list.size() == size && std::all_of(list.begin(), list.end(), std::mem_fn(&Json::is_number)),
      place_, ": '", key, "' must be ", size, " numbers");
  return list;
}

Config Config::part(const char* key) const {
  return {at(key, &Json::is_object, "an object"), text(place_, ", in '", key, "'")};
}

void Config::expect(const char* key, const Json& supported) const {
  if (has(key) && json_.at(key) != supported) {
    refuse(key, supported.is_null() ? "models without it" : supported.dump());
  }
}

void Config::refuse(const char* key, const std::string& supported) const {
  constexpr size_t kShown = 80;
  fail(TENON_ERROR_INPUT, place_, ": '", key, "' is ",
       json_.value(key, Json()).dump(-1, ' ', true).substr(0, kShown),
       ", which is not supported; Tenon reads ", supported);
}

}  // namespace tenon::pretrained
