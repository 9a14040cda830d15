// The ranks of a job, as its reports list them.
#pragma once

#include <nlohmann/json.hpp>

#include "runtime/ranks/division.hpp"
#include "runtime/ranks/team.hpp"

namespace tenon::ranks {

// Of a device that has a team.
inline nlohmann::ordered_json describe(const tenon_device& device, const Division& division) {
  nlohmann::ordered_json ranks;
  for (const Member& member : device.team->members()) {
    nlohmann::ordered_json rank{{"rank", ranks.size()},
                                {"host", member.machine},
                                {"backend", member.backend},
                                {"device", member.id},
                                {"device_name", member.name}};
    if (!member.uuid.empty()) rank["uuid"] = member.uuid;
    if (member.threads > 0) rank["threads"] = member.threads;
    rank["share"] = division.fractions()[ranks.size()];
    ranks.push_back(std::move(rank));
  }
  return {{"collectives", device.team->collectives()}, {"ranks", std::move(ranks)}};
}

}  // namespace tenon::ranks
