#include "runtime/ranks/agreement.hpp"

#include <nlohmann/json.hpp>

namespace tenon::ranks {

void require_same(const std::map<std::string, std::string>& own) {
  using Json = nlohmann::json;
  const std::vector<std::string> all =
      world().gather(Json(own).dump(-1, ' ', false, Json::error_handler_t::replace));
  const auto odd = std::ranges::find_if(all, [&](const std::string& one) { return one != all[0]; });
  if (odd == all.end()) return;
  const Json first = Json::parse(all[0]);
  const Json other = Json::parse(*odd);
  const std::string name =
      Json::json_pointer(Json::diff(first, other).at(0).at("path").get<std::string>()).back();
  fail(TENON_ERROR_INPUT, "all ranks must be given the same job, but ", name, " is ",
       first.value(name, "absent"), " on rank 0 and ", other.value(name, "absent"), " on rank ",
       odd - all.begin());
}

}  // namespace tenon::ranks
