// All that a profile has gathered.
#pragma once

#include <list>
#include <memory>
#include <optional>

#include "runtime/profile/ceilings.hpp"
#include "runtime/profile/record.hpp"

namespace tenon::profile {

// A device at one precision.
struct Target {
  std::string id;
  tenon_session_options options;
  const tenon_device* device;  // null once its ceilings are measured
  Ceilings ceilings{};
};

struct ProfiledProgram {
  std::shared_ptr<ProgramRecord> record;
  const Target* target;
};

struct HostSpan {
  int thread;  // from 1
  int64_t start;
  int64_t end;
};

struct Profile {
  int64_t start = host_nanoseconds();
  std::list<Target> targets;
  std::vector<ProfiledProgram> programs;
  std::map<std::string, std::shared_ptr<ProgramRecord>> calls;  // of searchers, by name and shape
  std::map<std::string, std::vector<HostSpan>> spans;           // by name, the first of each
};

// Both take a profile whose programs have all run.
std::string report_json(const Profile& profile);
std::string trace_json(const Profile& profile);

}  // namespace tenon::profile
