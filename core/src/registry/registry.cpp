#include "registry/registry.hpp"

#include "base/run_files/layout.hpp"
#include "registry/shield.hpp"

// Collects one plugin's offerings, which join the registry only if the whole plugin is sound.
struct tenon_registrar {
  const tenon::Registry& loaded;
  tenon::PluginInfo plugin;
  tenon::Registry staged{};
  bool foreign_abi = false;
  // The first refusal counts even if the plugin ignores it, so that nothing goes missing unseen.
  tenon_status refusal = TENON_OK;
  std::string refusal_message{};
};

namespace tenon {
namespace {

template <class Work>
tenon_status registering(tenon_registrar* registrar, Work&& work) {
  const tenon_status status = guard(std::forward<Work>(work));
  if (status != TENON_OK && registrar != nullptr && registrar->refusal == TENON_OK) {
    registrar->refusal = status;
    guard([&] { registrar->refusal_message = host->last_error(); });
  }
  return status;
}

tenon_status declare_plugin(tenon_registrar* handle, uint32_t abi_major, uint32_t abi_minor,
                            const char* name, const char* version) {
  return registering(handle, [&] {
    tenon_registrar& registrar = non_null(handle, "the registrar");
    if (abi_major != TENON_ABI_MAJOR) {
      registrar.foreign_abi = true;
      fail(TENON_ERROR_UNSUPPORTED, "it was built for ABI ", abi_major, ".", abi_minor,
           ", but this Tenon has ABI ", TENON_ABI_MAJOR, ".", TENON_ABI_MINOR,
           "; rebuild it with this Tenon's headers");
    }
    require(registrar.plugin.name.empty(), "it calls declare_plugin twice");
    require(!or_empty(name).empty(), "it declares no name");
    for (const PluginInfo& other : registrar.loaded.plugins) {
      require(other.name != name, "a plugin named '", name, "' is already loaded",
              other.path.empty() ? "" : " from ", other.path);
    }
    registrar.plugin.name = name;
    registrar.plugin.version = or_empty(version);
  });
}

std::vector<OptionSpec> read_options(const tenon_component& component, const std::string& what) {
  require(component.option_count == 0 || component.options != nullptr, what,
          " counts options but lists none");
  std::vector<OptionSpec> options;
  for (size_t i = 0; i < component.option_count; ++i) {
    const tenon_option option = copy_sized(component.options[i], ("an option of " + what).c_str());
    OptionSpec spec{or_empty(option.name), or_empty(option.help), option.kind};
    require(!spec.name.empty(), what, " has an option without a name");
    require(std::ranges::count(options, spec.name, &OptionSpec::name) == 0, what,
            " has two options named '", spec.name, "'");
    require(spec.kind >= TENON_OPTION_INT && spec.kind <= TENON_OPTION_LISTS, "the option '",
            spec.name, "' of ", what, " has the unknown kind ", spec.kind);
    if (option.fallback != nullptr) spec.fallback = option.fallback;
    if (option.choices != nullptr) spec.choices = split_text(option.choices, '|');
    spec.minimum = option.minimum;
    spec.maximum = option.maximum;
    options.push_back(std::move(spec));
  }
  return options;
}

template <class Callback>
void require_callback(Callback callback, const char* name, const std::string& what) {
  require(callback != nullptr, what, " lacks the required callback '", name, "'");
}

// Each overload checks one kind of offering, and gives its key in the registry.
std::string admit(Offering<tenon_op>& op, const std::string& what) {
  require(op.name.find('.') != std::string::npos, what, " needs a namespace, as in 'acme.", op.name,
          "'");
  // Otherwise a later op of Tenon's could take a plugin's name.
  for (const auto& [prefix, owner] : {std::pair{"tenon.", "ops"}, {"layers.", "layers"}}) {
    require(!op.name.starts_with(prefix) || op.plugin == owner, what,
            " is in Tenon's own namespace; give it another");
  }
  require_callback(op.table.infer, "infer", what);
  return op.name;
}

std::string admit(Offering<tenon_layer>& layer, const std::string& what) {
  require_callback(layer.table.build, "build", what);
  for (const char* key : {"type", "name", "activation", "repeat", "frozen"}) {
    require(std::ranges::count(layer.options, key, &OptionSpec::name) == 0, what,
            " cannot have an option '", key, "', since a recipe gives every layer that key");
  }
  return layer.name;
}

std::string admit(Offering<tenon_loss>& loss, const std::string& what) {
  require_callback(loss.table.build, "build", what);
  return loss.name;
}

std::string admit(Offering<tenon_evaluation_metric>& metric, const std::string& what) {
  if (metric.table.keep == nullptr || metric.table.bound > 0) {
    require_callback(metric.table.build, "build", what);
  }
  if (metric.table.keep != nullptr || metric.table.by_class != 0) {
    require_callback(metric.table.summarize, "summarize", what);
  }
  require(metric.table.bound >= 0 && metric.table.bound <= 1e9, what,
          " needs a bound from 0 to 1e9");
  return metric.name;
}

std::string admit(Offering<tenon_optimizer>& optimizer, const std::string& what) {
  require_callback(optimizer.table.update, "update", what);
  require(std::ranges::count(optimizer.options, "lr", &OptionSpec::name) == 1, what,
          " must declare the option 'lr'");
  return optimizer.name;
}

std::string admit(Offering<tenon_schedule>& schedule, const std::string& what) {
  require_callback(schedule.table.factor, "factor", what);
  return schedule.name;
}

std::string admit(Offering<tenon_clusterer>& clusterer, const std::string& what) {
  if (clusterer.table.fit != nullptr) return clusterer.name;
  require_callback(clusterer.table.iterate, "iterate", what);
  require_callback(clusterer.table.label, "label", what);
  require(std::ranges::count(clusterer.options, "max_iterations", &OptionSpec::name) == 1, what,
          " must declare the option 'max_iterations'");
  return clusterer.name;
}

std::string admit(Offering<tenon_data_source>& source, const std::string& what) {
  require_callback(source.table.load, "load", what);
  return source.name;
}

std::string admit(Offering<tenon_model_source>& source, const std::string& what) {
  require_callback(source.table.recognizes, "recognizes", what);
  require_callback(source.table.open, "open", what);
  return source.name;
}

std::string admit(Offering<tenon_accountant>& accountant, const std::string& what) {
  require_callback(accountant.table.epsilon, "epsilon", what);
  return accountant.name;
}

void require_run_file(std::string_view name, const std::string& what) {
  require(name != "." && name != ".." && name.find('/') == std::string::npos, what, " names '",
          name, "', which does not lie directly in a run's folder");
  require(name != runs::kLockFile && std::ranges::count(runs::kCoreFiles, name) == 0, what,
          " names '", name, "', which Tenon itself writes");
}

std::string admit(Offering<tenon_reporter>& reporter, const std::string& what) {
  tenon_reporter& table = reporter.table;
  require(
      table.log_epochs != nullptr || table.summarize != nullptr || table.draw_clustering != nullptr,
      what, " needs one of the callbacks 'log_epochs', 'summarize' and 'draw_clustering'");
  reporter.files = split_text(or_empty(std::exchange(table.files, nullptr)), '|');
  for (const std::string& name : reporter.files) require_run_file(name, what);
  return reporter.name;
}

std::string admit(Offering<tenon_exporter>& exporter, const std::string& what) {
  require_callback(exporter.table.write, "write", what);
  const std::string suffix = or_empty(std::exchange(exporter.table.suffix, nullptr));
  require(!suffix.empty() && suffix != "/", what, " needs a suffix, as in '.acme' or '-acme/'");
  exporter.files = {"model" + suffix, "best" + suffix};
  for (const std::string& name : exporter.files) require_run_file(runs::entry_name(name), what);
  return exporter.name;
}

std::string admit(Offering<tenon_backend>& backend, const std::string& what) {
  require(is_backend_name(backend.name), what,
          " needs a name of lower-case letters, digits and underscores, other than 'auto'");
  require_callback(backend.table.count_devices, "count_devices", what);
  require_callback(backend.table.describe_device, "describe_device", what);
  require_callback(backend.table.open_device, "open_device", what);
  return backend.name;
}

std::string admit(Offering<tenon_collectives>& collectives, const std::string& what) {
  if (collectives.table.open_world != nullptr && collectives.table.open_link == nullptr) {
    return collectives.name;
  }
  require_callback(collectives.table.open_link, "open_link", what);
  require(!or_empty(collectives.table.backend).empty(), what, " names no backend");
  return collectives.name;
}

std::string admit(Offering<tenon_kernel_source>& kernel, const std::string& what) {
  require(!or_empty(kernel.table.backend).empty(), what, " names no backend");
  require_callback(kernel.table.prepare, "prepare", what);
  // The plugin's text is only borrowed; the key keeps a copy.
  return kernel_key(kernel.name, std::exchange(kernel.table.backend, nullptr));
}

Component read_component(tenon_registrar* registrar, const tenon_component* described,
                         const char* kind) {
  // Under another major version, not even `release` is known to be where we would look for it.
  require(registrar == nullptr || !registrar->foreign_abi, "the plugin's ABI was refused");
  const tenon_component from = copy_sized(described, "a component");
  Component component;
  component.self = std::shared_ptr<void>(from.self, [release = from.release](void* self) {
    if (release != nullptr) clean_up([&] { release(self); });
  });
  component.plugin = non_null(registrar, "the registrar").plugin.name;
  require(!component.plugin.empty(), "it must call declare_plugin before anything else");
  component.name = or_empty(from.name);
  require(!component.name.empty(), "its ", kind, " has no name");
  component.help = or_empty(from.help);
  component.examples = or_empty(from.examples);
  component.options = read_options(from, text("the ", kind, " '", component.name, "'"));
  return component;
}

template <class Table>
void require_other_files(const Component& component, const Offerings<Table>& others,
                         const std::string& what) {
  for (const std::string& name : component.files) {
    for (const auto& [key, other] : others) {
      require(std::ranges::count(other.files, runs::entry_name(name), runs::entry_name) == 0, what,
              " names '", name, "', which '", key, "' of the plugin '", other.plugin, "' writes");
    }
  }
}

template <class Table>
tenon_status offer(tenon_registrar* registrar, const tenon_component* component, const Table* table,
                   Offerings<Table> Registry::* shelf, const char* kind) {
  return registering(registrar, [&] {
    Offering<Table> offering{read_component(registrar, component, kind)};
    const std::string what = text("the ", kind, " '", offering.name, "'");
    offering.table = copy_sized(table, ("the table of " + what).c_str());
    const std::string key = admit(offering, what);
    for (const Registry* registry : {&registrar->loaded, &std::as_const(registrar->staged)}) {
      const auto taken = (registry->*shelf).find(key);
      if (taken != (registry->*shelf).end()) {
        fail(TENON_ERROR_INPUT, "the ", kind, " '", key, "' is already offered by the plugin '",
             taken->second.plugin, "'");
      }
      require_other_files(offering, registry->reporters, what);
      // Two exporters may write one format, since only one runs.
      if constexpr (std::is_same_v<Table, tenon_reporter>) {
        require_other_files(offering, registry->exporters, what);
      }
    }
    (registrar->staged.*shelf).emplace(key, std::move(offering));
  });
}

}  // namespace

std::vector<std::string> split_text(std::string_view joined, char separator) {
  std::vector<std::string> parts;
  for (size_t start = 0; start < joined.size();) {
    const size_t end = std::min(joined.find(separator, start), joined.size());
    if (end > start) parts.emplace_back(joined.substr(start, end - start));
    start = end + 1;
  }
  return parts;
}

bool is_backend_name(std::string_view name) {
  return !name.empty() && name != "auto" && name.front() >= 'a' &&
         name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") == std::string::npos;
}

void Registry::add_plugin(tenon_plugin_entry_fn entry, const std::string& path, Admit admitted) {
  require(entry != nullptr, "the entry point is null");
  tenon_registrar registrar{*this, {"", "", path}};
  call_plugin("its entry point", [&] {
    const tenon_status status = entry(host, &registrar);
    if (registrar.refusal != TENON_OK) fail(registrar.refusal, registrar.refusal_message);
    return status;
  });
  require(!registrar.plugin.name.empty(), "its entry point does not call declare_plugin");

  Registry& staged = registrar.staged;
  if (admitted == Admit::kBackendsAndKernels) {
    size_t offered = 0;
    for_each_kind([&](const char*, auto shelf) { offered += (staged.*shelf).size(); });
    require(offered == staged.backends.size() + staged.kernels.size(),
            "a file in the backends folder may offer only backends and kernels");
  }
  plugins.push_back(std::move(registrar.plugin));
  for_each_kind([&](const char*, auto shelf) { (this->*shelf).merge(staged.*shelf); });
}

void lend_registration(tenon_host& table) {
  table.declare_plugin = declare_plugin;
  table.register_op = [](auto... given) { return offer(given..., &Registry::ops, "op"); };
  table.register_layer = [](auto... given) { return offer(given..., &Registry::layers, "layer"); };
  table.register_loss = [](auto... given) { return offer(given..., &Registry::losses, "loss"); };
  table.register_metric = [](auto... given) {
    return offer(given..., &Registry::metrics, "metric");
  };
  table.register_optimizer = [](auto... given) {
    return offer(given..., &Registry::optimizers, "optimizer");
  };
  table.register_schedule = [](auto... given) {
    return offer(given..., &Registry::schedules, "schedule");
  };
  table.register_clusterer = [](auto... given) {
    return offer(given..., &Registry::clusterers, "clusterer");
  };
  table.register_data_source = [](auto... given) {
    return offer(given..., &Registry::data_sources, "data source");
  };
  table.register_accountant = [](auto... given) {
    return offer(given..., &Registry::accountants, "accountant");
  };
  table.register_reporter = [](auto... given) {
    return offer(given..., &Registry::reporters, "reporter");
  };
  table.register_exporter = [](auto... given) {
    return offer(given..., &Registry::exporters, "exporter");
  };
  table.register_model_source = [](auto... given) {
    return offer(given..., &Registry::model_sources, "model source");
  };
  table.register_backend = [](auto... given) {
    return offer(given..., &Registry::backends, "backend");
  };
  table.register_collectives = [](auto... given) {
    return offer(given..., &Registry::collectives, "collectives");
  };
  table.register_kernel = [](auto... given) {
    return offer(given..., &Registry::kernels, "kernel");
  };
}

}  // namespace tenon
