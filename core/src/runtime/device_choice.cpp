// The device functions of context.h: which device a name means, for this rank.
#include <cctype>
#include <charconv>

#include "registry/loading/devices.hpp"
#include "registry/loading/library.hpp"
#include "registry/loading/loader.hpp"
#include "runtime/profile/hooks.hpp"
#include "runtime/ranks/placement.hpp"
#include "runtime/ranks/team.hpp"
#include "tenon/context.h"

namespace tenon {
namespace {

struct DeviceName {
  std::string backend;
  std::optional<int32_t> index;
};

DeviceName parse_device_name(const std::string& id) {
  const size_t colon = id.find(':');
  DeviceName name{id.substr(0, colon)};
  for (char& c : name.backend) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  bool valid = is_backend_name(name.backend);
  if (colon == std::string::npos) {
    valid = valid || name.backend == "auto";
  } else {
    const char* end = id.data() + id.size();
    const auto parsed = std::from_chars(id.data() + colon + 1, end, name.index.emplace());
    valid = valid && parsed.ec == std::errc() && parsed.ptr == end && id[colon + 1] != '-';
  }
  require(valid, "'", id, "' is not a device: give auto, a backend's name, or NAME:INDEX");
  return name;
}

void add_to_list(std::string& list, const char* separator, const std::string& item) {
  list += (list.empty() ? "" : separator) + item;
}

struct Request {
  int32_t threads;
  std::optional<ranks::Placement> placement{};  // of a rank among others
};

// A rank takes only its part of the threads, and its facts say so.
DevicePointer open_as(const Request& request, const Registry& registry,
                      const LoadedBackend& backend, int32_t index) {
  tenon_attrs facts;
  if (request.placement && index < count_devices(backend)) {
    call_plugin("describe_device",
                [&] { return backend.table.describe_device(backend.self.get(), index, &facts); });
  }
  const AttrsView whole(&facts);
  if (!whole.has("threads")) return open_device(registry, backend, index, request.threads);
  const auto allowed = static_cast<int32_t>(whole.integer("threads"));
  const int32_t threads = request.threads > 0 ? std::min(request.threads, allowed)
                                              : request.placement->threads(allowed);
  DevicePointer device = open_device(registry, backend, index, threads);
  store(&device->facts, {{"threads", threads}});
  if (whole.has("cache_bytes")) {
    store(&device->facts, {{"cache_bytes", whole.integer("cache_bytes") / allowed * threads}});
  }
  return device;
}

// Tries the backend's devices in order, from the one that the local rank falls on, and notes in
// `passed_over` why each that fails does.
DevicePointer open_first(const Registry& registry, const LoadedBackend& backend,
                         const Request& request, std::string& passed_over) {
  const auto attempt = [&](const std::string& id, const auto& work) {
    if (guard(work) == TENON_OK) return;
    add_to_list(passed_over, "; ", text(id, " is unavailable: ", host->last_error()));
  };
  int32_t count = 0;
  attempt(backend.name, [&] { count = count_devices(backend); });
  DevicePointer device;
  for (int32_t tried = 0; tried < count && !device; ++tried) {
    const int32_t index = (tried + (request.placement ? request.placement->local_rank : 0)) % count;
    attempt(device_id(backend, index, count),
            [&] { device = open_as(request, registry, backend, index); });
  }
  return device;
}

DevicePointer with_reason(DevicePointer device, std::string reason, const std::string& others) {
  if (!others.empty()) reason += "; " + others;
  device->facts.entries["reason"] = std::move(reason);
  return device;
}

DevicePointer open_best(tenon_context& context, const Request& request) {
  context.load_backends();
  std::string passed_over;
  for (const auto& [name, reason] : context.broken_backends) {
    add_to_list(passed_over, "; ", text(name, " is unavailable: ", reason));
  }
  for (const LoadedBackend* backend : ranked_backends(context.registry)) {
    if (DevicePointer device = open_first(context.registry, *backend, request, passed_over)) {
      return with_reason(std::move(device), "it is the best device that works", passed_over);
    }
  }
  fail(TENON_ERROR_UNAVAILABLE, "no device works: ",
       passed_over.empty() ? text("no backend is installed in ", backends_folder()) : passed_over);
}

const LoadedBackend& find_backend(tenon_context& context, const std::string& name) {
  context.load_backend(name);
  const auto& backends = context.registry.backends;
  if (const auto found = backends.find(name); found != backends.end()) return found->second;
  if (context.broken_backends.contains(name)) {
    fail(TENON_ERROR_UNAVAILABLE, name, " is unavailable: ", context.broken_backends[name]);
  }
  std::string installed;
  for (const auto& backend : backends) add_to_list(installed, ", ", backend.first);
  for (const auto& waiting : context.waiting_backends) add_to_list(installed, ", ", waiting.first);
  fail(TENON_ERROR_UNAVAILABLE, name, " is unavailable: there is no ", backends_folder(),
       "/libtenon_", name, ".so (installed backends: ", installed.empty() ? "none" : installed,
       ")");
}

DevicePointer open_named(tenon_context& context, const DeviceName& name, const Request& request) {
  const LoadedBackend& backend = find_backend(context, name.backend);
  DevicePointer device;
  std::string failures;
  if (!name.index) {
    device = open_first(context.registry, backend, request, failures);
  } else if (guard([&] { device = open_as(request, context.registry, backend, *name.index); }) !=
             TENON_OK) {
    failures = text(backend.name, ":", *name.index, " is unavailable: ", host->last_error());
  }
  if (!device) fail(TENON_ERROR_UNAVAILABLE, failures);
  return with_reason(std::move(device), "it was asked for", failures);
}

}  // namespace
}  // namespace tenon

tenon_status tenon_device_open(tenon_context* context, const char* id, int32_t threads,
                               tenon_device** device) {
  using namespace tenon;
  return guard([&] {
    tenon_context& loaded = non_null(context, "the context");
    tenon_device*& result = non_null(device, "the place for the device");
    require(id != nullptr, "the device's id is null");
    require(threads >= 0, "the number of threads cannot be ", threads);
    const profile::Span span("open the device");
    const DeviceName name = parse_device_name(id);
    Request request{threads};
    if (ranks::world().is_joined()) request.placement = ranks::find_placement();
    DevicePointer opened =
        name.backend == "auto" ? open_best(loaded, request) : open_named(loaded, name, request);
    if (request.placement)
      opened->team = std::make_shared<ranks::Team>(*opened, request.placement->machine);
    result = opened.release();
  });
}

void tenon_device_close(tenon_device* device) {
  if (device == nullptr) return;
  tenon::profile::leave_device(*device);
  device->team.reset();
  delete device;
}

const tenon_attrs* tenon_device_facts(const tenon_device* device) {
  return device != nullptr ? &device->facts : nullptr;
}
