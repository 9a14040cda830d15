// The JSON that describes a context's plugins and devices.
#include <array>
#include <cmath>
#include <nlohmann/json.hpp>

#include "base/attrs_json.hpp"
#include "registry/loading/devices.hpp"
#include "registry/loading/loader.hpp"
#include "tenon/context.h"

namespace tenon {
namespace {

using Json = nlohmann::json;

Json describe_option(const OptionSpec& option) {
  constexpr std::array kKinds = {"int",   "real",   "bool",  "text", "ints",
                                 "reals", "layers", "texts", "lists"};
  Json described = {{"name", option.name},
                    {"help", option.help},
                    {"kind", kKinds.at(option.kind - TENON_OPTION_INT)},
                    {"required", !option.fallback}};
  if (option.fallback && !option.fallback->empty()) described["default"] = *option.fallback;
  if (!option.choices.empty()) described["choices"] = option.choices;
  if (option.minimum < option.maximum) {
    if (std::isfinite(option.minimum)) described["minimum"] = option.minimum;
    if (std::isfinite(option.maximum)) described["maximum"] = option.maximum;
  }
  return described;
}

Json describe_component(const std::string& key, const Component& component) {
  Json described = {{"name", key}, {"help", component.help}, {"options", Json::array()}};
  for (const OptionSpec& option : component.options) {
    described["options"].push_back(describe_option(option));
  }
  if (!component.examples.empty()) described["examples"] = component.examples;
  return described;
}

Json describe_component(const std::string& key, const Offering<tenon_op>& op) {
  Json described = describe_component(key, static_cast<const Component&>(op));
  if (op.table.sample_inputs != 0) described["sample_inputs"] = op.table.sample_inputs;
  return described;
}

Json describe_rejected(const tenon_context& context) {
  Json described = Json::array();
  for (const auto& [path, reason] : context.rejected) {
    described.push_back({{"path", path}, {"reason", reason}});
  }
  return described;
}

Json describe_plugins(const tenon_context& context) {
  Json plugins = Json::array();
  for (const PluginInfo& plugin : context.registry.plugins) {
    Json described = {{"name", plugin.name}, {"version", plugin.version}, {"path", plugin.path}};
    for_each_kind([&](const char* kind, auto shelf) {
      Json& offered = described[kind] = Json::array();
      for (const auto& [key, offering] : context.registry.*shelf) {
        if (offering.plugin == plugin.name) offered.push_back(describe_component(key, offering));
      }
    });
    plugins.push_back(std::move(described));
  }
  return {{"plugins", plugins}};
}

Json describe_backend(const LoadedBackend& backend) {
  Json described = {{"name", backend.name}, {"priority", backend.table.priority}};
  tenon_attrs versions;
  const auto describe = backend.table.describe_libraries;
  if (describe != nullptr &&
      guard([&] { check(describe(backend.self.get(), &versions)); }) != TENON_OK) {
    described["libraries_error"] = host->last_error();
  }
  described["libraries"] = describe_attrs(versions);
  return described;
}

Json describe_devices(const tenon_context& context) {
  Json devices = Json::array();
  Json unavailable = Json::array();
  Json backends = Json::array();
  for (const LoadedBackend* backend : ranked_backends(context.registry)) {
    const auto attempt = [&](const std::string& id, const auto& work) {
      if (guard(work) == TENON_OK) return;
      unavailable.push_back(
          {{"backend", backend->name}, {"id", id}, {"reason", host->last_error()}});
    };
    int32_t count = 0;
    attempt(backend->name, [&] { count = count_devices(*backend); });
    for (int32_t index = 0; index < count; ++index) {
      attempt(device_id(*backend, index, count), [&] {
        devices.push_back(describe_attrs(open_device(context.registry, *backend, index, 0)->facts));
      });
    }
    backends.push_back(describe_backend(*backend));
  }
  for (const auto& [name, reason] : context.broken_backends) {
    unavailable.push_back({{"backend", name}, {"id", name}, {"reason", reason}});
  }
  return {{"devices", devices}, {"unavailable", unavailable}, {"backends", backends}};
}

tenon_status describe(tenon_context* handle, const char** json,
                      Json (*make)(const tenon_context&)) {
  return guard([&] {
    tenon_context& context = non_null(handle, "the context");
    const char*& result = non_null(json, "the place for the JSON");
    context.load_backends();
    Json described = make(context);
    described["rejected"] = describe_rejected(context);
    // File names need not be UTF-8.
    context.description = described.dump(-1, ' ', false, Json::error_handler_t::replace);
    result = context.description.c_str();
  });
}

}  // namespace
}  // namespace tenon

tenon_status tenon_context_describe_plugins(tenon_context* context, const char** json) {
  return tenon::describe(context, json, tenon::describe_plugins);
}

tenon_status tenon_context_describe_devices(tenon_context* context, const char** json) {
  return tenon::describe(context, json, tenon::describe_devices);
}
