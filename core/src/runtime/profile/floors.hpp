// A kernel against the device's ceilings.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "runtime/profile/ceilings.hpp"
#include "runtime/profile/record.hpp"

namespace tenon::profile {

using Json = nlohmann::ordered_json;

struct Floor {
  Floor(const KernelRecord& kernel, const Ceilings& ceilings);

  double seconds;
  const char* bound = "launch";  // or "memory", or "products"
  std::vector<double> shares;    // of the kernel's time, by part

  size_t largest_part() const;
};

// What a kernel is: named after its largest part, with its work and its floor.
Json describe_kernel(const KernelRecord& kernel, const Floor& floor);

// Names need not be UTF-8.
std::string dump(const Json& json);

}  // namespace tenon::profile
