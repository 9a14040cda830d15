// The functions of tensor.h.
#include "registry/loading/open_device.hpp"
#include "runtime/tensors/borrowed.hpp"
#include "tenon/tensor.h"

void* tenon_device_stream(const tenon_device* device) {
  void* stream = nullptr;
  tenon::guard([&] {
    if (device != nullptr && tenon::tensors::memory_of(*device).device_type != kDLCPU) {
      stream = device->calls.stream;
    }
  });
  return stream;
}

void tenon_device_interrupt(tenon_device* device, int32_t interrupted) {
  if (device != nullptr) device->life->interrupted = interrupted != 0;
}

tenon_status tenon_device_get_traffic(const tenon_device* device, tenon_traffic* traffic) {
  return tenon::guard([&] {
    const tenon::DeviceLife& life = *tenon::non_null(device, "the device").life;
    tenon::fill_sized(traffic, {0, life.uploaded_bytes, life.downloaded_bytes}, "the traffic");
  });
}
