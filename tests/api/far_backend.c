/* The CPU backend as "far": a device with a DLPack type of its own. A test marks the addresses of
 * its tensors with a high bit, so only this device's copies can read them, and the host crashes if
 * it tries. */
#include <dlfcn.h>
#include <dlpack/dlpack.h>
#include <stdio.h>

#include "tenon/host.h"

static const tenon_host* host;
static tenon_host for_cpu;
static tenon_backend cpu;
static tenon_device_interface cpu_calls;

static const void* unmarked(const void* address) {
  return (const char*)address - ((uintptr_t)address & (uintptr_t)1 << 62);
}

static tenon_status copy(void* self, void* to, const void* from, size_t bytes) {
  return cpu_calls.copy(self, to, unmarked(from), bytes);
}

static tenon_status download(void* self, void* to, const void* from, size_t bytes) {
  return cpu_calls.download(self, to, unmarked(from), bytes);
}

static tenon_status open_device(void* self, int32_t index, int32_t threads,
                                tenon_device_interface* device) {
  const tenon_status status = cpu.open_device(self, index, threads, device);
  cpu_calls = *device;
  device->searcher = NULL; /* the CPU's could not read this device's addresses */
  device->copy = copy;
  device->download = download;
  if (device->stream == NULL) device->stream = &cpu_calls;
  return status;
}

static tenon_status describe_device(void* self, int32_t index, tenon_attrs* facts) {
  const int64_t type = kDLExtDev;
  const tenon_status status = cpu.describe_device(self, index, facts);
  return status != TENON_OK ? status : host->attrs_set_ints(facts, "dlpack_type", &type, 1);
}

static tenon_status declare_plugin(tenon_registrar* registrar, uint32_t major, uint32_t minor,
                                   const char* name, const char* version) {
  (void)name;
  return host->declare_plugin(registrar, major, minor, "far", version);
}

static tenon_status register_backend(tenon_registrar* registrar, const tenon_component* component,
                                     const tenon_backend* backend) {
  tenon_component renamed = *component;
  tenon_backend far = cpu = *backend;
  renamed.name = "far";
  far.priority = cpu.priority - 1;
  far.open_device = open_device;
  far.describe_device = describe_device;
  return host->register_backend(registrar, &renamed, &far);
}

TENON_API tenon_status tenon_plugin_entry(const tenon_host* table, tenon_registrar* registrar) {
  char path[4096];
  tenon_plugin_entry_fn entry = NULL;
  host = table;
  snprintf(path, sizeof(path), "%s/lib/tenon/backends/libtenon_cpu.so", host->install_folder());
  void* library = dlopen(path, RTLD_NOW);
  if (library == NULL) return host->fail(TENON_ERROR_UNAVAILABLE, dlerror());
  *(void**)&entry = dlsym(library, TENON_PLUGIN_ENTRY_NAME);
  for_cpu = *host;
  for_cpu.declare_plugin = declare_plugin;
  for_cpu.register_backend = register_backend;
  return entry(&for_cpu, registrar);
}
