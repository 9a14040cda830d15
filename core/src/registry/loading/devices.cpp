#include "registry/loading/devices.hpp"

#include "registry/shield.hpp"
#include "tenon/context.h"

namespace tenon {
namespace {

void require_complete(const tenon_device_interface& calls) {
  const auto need = [](bool present, const char* what) {
    if (!present) fail(TENON_ERROR_UNAVAILABLE, "the backend's device lacks ", what);
  };
  need(calls.close != nullptr, "'close'");
  need(calls.free_bytes != nullptr, "'free_bytes'");
  need(calls.allocate != nullptr, "'allocate'");
  need(calls.deallocate != nullptr, "'deallocate'");
  need(calls.upload != nullptr, "'upload'");
  need(calls.download != nullptr, "'download'");
  need(calls.copy != nullptr, "'copy'");
  need(calls.wait != nullptr, "'wait'");
  need(calls.supports != nullptr, "'supports'");
  need(calls.prepare != nullptr, "'prepare'");
  const bool records = calls.begin_recording != nullptr;
  need((calls.end_recording != nullptr) == records && (calls.replay != nullptr) == records &&
           (calls.release_recording != nullptr) == records,
       "some of the four calls that record and replay");
  need((calls.mark_busy != nullptr) == (calls.busy_seconds != nullptr),
       "one of 'mark_busy' and 'busy_seconds'");
}

}  // namespace

void CloseDevice::operator()(tenon_device* device) const { tenon_device_close(device); }

std::vector<const LoadedBackend*> ranked_backends(const Registry& registry) {
  std::vector<const LoadedBackend*> ranked;
  ranked.reserve(registry.backends.size());
  for (const auto& [name, backend] : registry.backends) ranked.push_back(&backend);
  std::ranges::stable_sort(ranked, std::greater(),
                           [](const LoadedBackend* backend) { return backend->table.priority; });
  return ranked;
}

int32_t count_devices(const LoadedBackend& backend) {
  int32_t count = 0;
  call_plugin("count_devices",
              [&] { return backend.table.count_devices(backend.self.get(), &count); });
  if (count < 1) fail(TENON_ERROR_UNAVAILABLE, "it finds no device");
  return count;
}

std::string device_id(const LoadedBackend& backend, int32_t index, int32_t count) {
  return count == 1 ? backend.name : text(backend.name, ":", index);
}

DevicePointer open_device(const Registry& registry, const LoadedBackend& backend, int32_t index,
                          int32_t threads) {
  const int32_t count = count_devices(backend);
  if (index >= count) {
    fail(TENON_ERROR_UNAVAILABLE, "the backend has ", count, count == 1 ? " device" : " devices",
         ", numbered from 0");
  }
  void* self = backend.self.get();
  DevicePointer device(new tenon_device{&registry, backend.name});
  // What a failed call left in the struct must not be closed.
  auto calls = sized<tenon_device_interface>();
  call_plugin("open_device",
              [&] { return backend.table.open_device(self, index, threads, &calls); });
  device->calls = shielded(copy_sized(&calls, "the backend's device"));
  device->index = index;
  device->life = std::make_shared<DeviceLife>(device->calls, backend.self);
  require_complete(device->calls);
  call_plugin("describe_device",
              [&] { return backend.table.describe_device(self, index, &device->facts); });

  auto& facts = device->facts.entries;
  facts["id"] = device_id(backend, index, count);
  facts["backend"] = backend.name;
  facts.try_emplace("name", backend.name);
  facts.try_emplace("memory_bytes", Shape{0});
  return device;
}

}  // namespace tenon
