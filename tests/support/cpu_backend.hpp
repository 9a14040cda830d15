// The installed CPU backend's own table, from which a test makes a device with other traits.
#pragma once

#include <dlfcn.h>

#include <filesystem>

#include "tenon/backend.hpp"

namespace tenon::test {

struct CpuBackend {
  tenon_backend table;
  void* self;
};

inline const CpuBackend& cpu_backend() {
  static CpuBackend cpu;
  if (cpu.self != nullptr) return cpu;
  Dl_info core{};
  dladdr(reinterpret_cast<void*>(host->fail), &core);
  const auto file =
      std::filesystem::path(core.dli_fname).parent_path() / "tenon/backends/libtenon_cpu.so";
  void* library = dlopen(file.c_str(), RTLD_NOW);
  require(library != nullptr, "cannot load ", file.string());
  static tenon_host table = *host;
  table.declare_plugin = [](auto...) -> tenon_status { return TENON_OK; };
  table.register_backend = [](tenon_registrar*, const tenon_component* component,
                              const tenon_backend* backend) -> tenon_status {
    cpu = {*backend, component->self};
    return TENON_OK;
  };
  const auto entry =
      reinterpret_cast<tenon_plugin_entry_fn>(dlsym(library, TENON_PLUGIN_ENTRY_NAME));
  check(entry(&table, nullptr));
  return cpu;
}

}  // namespace tenon::test
