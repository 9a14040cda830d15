// Attributes as JSON. A list of one number becomes that number.
#pragma once

#include <nlohmann/json.hpp>

#include "base/attrs.hpp"

namespace tenon {

inline nlohmann::json describe_attrs(const tenon_attrs& attrs) {
  using Json = nlohmann::json;
  Json described = Json::object();
  for (const auto& [name, entry] : attrs.entries) {
    const Json value = std::visit([](const auto& held) { return Json(held); }, entry);
    described[name] = value.is_array() && value.size() == 1 ? value[0] : value;
  }
  return described;
}

}  // namespace tenon
