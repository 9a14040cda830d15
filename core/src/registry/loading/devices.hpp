// Opening the devices of loaded backends.
#pragma once

#include "registry/loading/open_device.hpp"

namespace tenon {

using LoadedBackend = Offering<tenon_backend>;

struct CloseDevice {
  void operator()(tenon_device* device) const;
};
using DevicePointer = std::unique_ptr<tenon_device, CloseDevice>;

// The highest priority comes first.
std::vector<const LoadedBackend*> ranked_backends(const Registry& registry);

// Fails unless there is at least one.
int32_t count_devices(const LoadedBackend& backend);

// A backend's only device goes by the backend's name.
std::string device_id(const LoadedBackend& backend, int32_t index, int32_t count);

// Sets every fact but "reason".
DevicePointer open_device(const Registry& registry, const LoadedBackend& backend, int32_t index,
                          int32_t threads);

}  // namespace tenon
