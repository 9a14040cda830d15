// The most that a device does in a second, and so the least time that a kernel can take.
#pragma once

#include <map>

#include "tenon/session.h"

namespace tenon::profile {

// One that could not be measured is zero or empty, and adds nothing to a floor.
struct Ceilings {
  double launch_seconds = 0;
  double multiply_adds_per_second = 0;
  std::map<double, double> bytes_per_second;  // by the bytes that a kernel moves

  double memory_seconds(double bytes) const;
  double product_seconds(double multiply_adds) const;
};

// Times programs of its own, so a profile must be running.
Ceilings measure_ceilings(const tenon_device& device, const tenon_session_options& options);

}  // namespace tenon::profile
