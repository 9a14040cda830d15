// What this copy of Tenon has: the commands devices and plugins.
#include <fmt/format.h>

#include <array>
#include <nlohmann/json.hpp>

#include "commands.hpp"
#include "console.hpp"

namespace tenon::app {
namespace {

using Json = nlohmann::json;

struct ShippedBackend {
  const char* name;
  const char* remedy;
};

constexpr std::array kShippedBackends = {
    ShippedBackend{"cpu", "build or install Tenon again"},
    ShippedBackend{"cuda", "build Tenon again where a CUDA toolkit with cuDNN is found"}};

// Those in a device's heading, and the constants that only the core acts on.
constexpr std::array<std::string_view, 9> kUnlistedFacts = {
    "id",           "name",        "backend", "gather_cost", "grain",
    "product_rate", "dlpack_type", "is_host", "tf32_is_fp32"};

// A file that does not load is a finding here, not a failure.
Context load_what_works(const Arguments& arguments) {
  Context context;
  for (const std::string& file : arguments.all("plugin")) guard([&] { context.load_plugin(file); });
  return context;
}

std::string plain(const Json& value) {
  return value.is_string() ? value.get<std::string>() : value.dump();
}

std::string backend_file(const std::string& backend) { return text("libtenon_", backend, ".so"); }

// Whether or not its file loads.
bool is_installed(const Context& context, const std::string& backend) {
  const Json found = Json::parse(context.describe_plugins());
  for (const Json& plugin : found.at("plugins")) {
    for (const Json& offered : plugin.at("backends")) {
      if (offered.at("name") == backend) return true;
    }
  }
  return std::ranges::any_of(found.at("rejected"), [&](const Json& rejected) {
    return plain(rejected.at("path")).ends_with("/" + backend_file(backend));
  });
}

void print_fact(std::string name, const Json& value) {
  std::string shown = plain(value);
  if (name.ends_with("_bytes") && value.is_number_unsigned()) {
    name.erase(name.rfind('_'));
    shown = format_bytes(value);
  }
  std::ranges::replace(name, '_', ' ');
  print_line(fmt::format("    {:<20} {}", name, shown));
}

void print_reasons(const char* heading, const Json& entries, const char* key) {
  if (!entries.empty()) print_line(text("\n", heading));
  for (const Json& entry : entries) {
    print_line(text("  ", plain(entry.at(key)), ": ", plain(entry.at("reason"))));
  }
}

void print_devices(const Json& found) {
  print_line(found.at("devices").empty() ? "No device works." : "Devices, the best first");
  for (const Json& device : found.at("devices")) {
    print_line(text("  ", plain(device.at("id")), ": ", plain(device.at("name"))));
    for (const auto& [name, value] : device.items()) {
      if (std::ranges::count(kUnlistedFacts, name) == 0) print_fact(name, value);
    }
  }
  print_reasons("Unavailable", found.at("unavailable"), "id");
  if (!found.at("backends").empty()) print_line("\nLibraries");
  for (const Json& backend : found.at("backends")) {
    print_line("  " + plain(backend.at("name")));
    for (const auto& [name, version] : backend.at("libraries").items()) print_fact(name, version);
    if (backend.contains("libraries_error")) print_fact("error", backend.at("libraries_error"));
  }
  print_reasons("Rejected files", found.at("rejected"), "path");
}

void devices(const Arguments& arguments) {
  const Context context = load_what_works(arguments);
  Json found = Json::parse(context.describe_devices());
  for (const ShippedBackend& backend : kShippedBackends) {
    const std::string advice = missing_backend_advice(context, backend.name);
    if (advice.empty()) continue;
    found["unavailable"].push_back(
        {{"backend", backend.name}, {"id", backend.name}, {"reason", advice}});
  }
  if (arguments.has("json")) {
    print_result(found.dump());
  } else {
    print_devices(found);
  }
}

void print_option(const Json& option) {
  std::string terms = plain(option.at("kind"));
  if (option.contains("choices")) {
    if (terms == "text") terms.clear();
    for (const Json& choice : option.at("choices")) {
      terms += (terms.empty() ? "" : "|") + plain(choice);
    }
  }
  if (option.at("required")) terms += ", required";
  if (option.contains("default")) terms += ", default " + plain(option.at("default"));
  print_line(fmt::format("      {:<18} {} ({})", plain(option.at("name")), plain(option.at("help")),
                         terms));
}

void print_plugin(const Json& plugin) {
  const std::string path = plugin.at("path");
  print_line(text(plain(plugin.at("name")), " ", plain(plugin.at("version")), " (",
                  path.empty() ? "built in" : path, ")"));
  for (const auto& [kind, offered] : plugin.items()) {
    if (!offered.is_array() || offered.empty()) continue;
    std::string heading = "  " + kind;
    std::ranges::replace(heading, '_', ' ');
    print_line(heading);
    for (const Json& component : offered) {
      print_line(
          fmt::format("    {:<20} {}", plain(component.at("name")), plain(component.at("help"))));
      for (const Json& option : component.at("options")) print_option(option);
    }
  }
}

void plugins(const Arguments& arguments) {
  const std::string described = load_what_works(arguments).describe_plugins();
  if (arguments.has("json")) {
    print_result(described);
    return;
  }
  const Json found = Json::parse(described);
  for (const Json& plugin : found.at("plugins")) {
    if (&plugin != &found.at("plugins").front()) print_line("");
    print_plugin(plugin);
  }
  print_reasons("Rejected files", found.at("rejected"), "path");
}

}  // namespace

Context load_plugins(const Arguments& arguments) {
  Context context;
  for (const std::string& file : arguments.all("plugin")) context.load_plugin(file);
  return context;
}

bool is_known_backend(const Context& context, const std::string& backend) {
  return std::ranges::count(kShippedBackends, backend, &ShippedBackend::name) > 0 ||
         is_installed(context, backend);
}

std::string missing_backend_advice(const Context& context, const std::string& backend) {
  const auto shipped = std::ranges::find(kShippedBackends, backend, &ShippedBackend::name);
  if (shipped == kShippedBackends.end() || is_installed(context, backend)) return "";
  return text(backend_file(backend), " was not built or has been deleted; ", shipped->remedy);
}

Command devices_command() {
  return {"devices",
          "",
          "Show the devices that work, and why others do not",
          "Opens every device, and shows those that work with their memory and library versions.\n"
          "For the others it gives the reason and what to do. '--device auto' takes the first.",
          {},
          devices};
}

Command plugins_command() {
  return {
      "plugins",
      "",
      "Show the plugins, what they offer and their options",
      "Shows each plugin's layers, losses, optimizers and other parts, with the options that a\n"
      "recipe can set, and each file that did not load with the reason. Plugins come from beside\n"
      "the core library, from the absolute paths in TENON_PLUGIN_PATH, and from --plugin.",
      {},
      plugins};
}

}  // namespace tenon::app
