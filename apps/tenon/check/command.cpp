// The command check: chooses what is checked, and on which devices.
#include <array>
#include <filesystem>

#include "check/checks.hpp"
#include "check/report.hpp"
#include "commands.hpp"
#include "console.hpp"
#include "job.hpp"

namespace tenon::app {
namespace {

using conformance::Bench;
using conformance::Component;

// Those that build graphs: each list of `tenon plugins`, and what one of its members is called.
constexpr std::array<std::pair<const char*, const char*>, 7> kKinds{{{"ops", "op"},
                                                                     {"layers", "layer"},
                                                                     {"losses", "loss"},
                                                                     {"metrics", "metric"},
                                                                     {"optimizers", "optimizer"},
                                                                     {"schedules", "schedule"},
                                                                     {"clusterers", "clusterer"}}};

struct Offered {
  Component component;
  bool is_chosen;  // it is PLUGIN's
  bool is_standard;
};

struct PluginKernel {
  std::string op;
  std::string backend;
};

Component read_component(const char* kind, const Json& described) {
  Component component{kind,
                      described.at("name"),
                      {},
                      described.value("examples", ""),
                      described.value("sample_inputs", uint64_t{0})};
  for (const Json& option : described.at("options")) {
    const auto bound = [&](const char* key) {
      return option.contains(key) ? std::optional(option.at(key).get<double>()) : std::nullopt;
    };
    component.options.push_back({option.at("name"), option.at("kind"), option.at("required"),
                                 option.value("default", ""), option.value("choices", Words{}),
                                 bound("minimum"), bound("maximum")});
  }
  return component;
}

Words names_in(const Json& plugin, const char* list) {
  Words names;
  for (const Json& one : plugin.at(list)) names.push_back(one.at("name"));
  return names;
}

class Checker {
 public:
  explicit Checker(const Arguments& arguments)
      : arguments_(arguments), context_(load_plugins(arguments)) {
    if (!is_everything()) context_.load_plugin(arguments.operands()[0]);
    const Json described = Json::parse(context_.describe_plugins());
    for (const Json& plugin : described.at("plugins")) read_plugin(plugin);
  }

  void run() {
    const bool builds_graphs = std::ranges::any_of(offered_, &Offered::is_chosen);
    if (is_everything() || builds_graphs || arguments_.has("device")) {
      TrainerOptions options;
      options.device = arguments_.string("device", "auto");
      std::optional<OpenDevice> device;
      try {
        device.emplace(context_.get(), options.device, threads());
      } catch (const Error& error) {
        fail_with_advice(context_, options, error);
      }
      check_on(*device);
    }
    for (const std::string& backend : backends_) try_backend(backend);
    for (const PluginKernel& kernel : kernels_) try_backend(kernel.backend);
    check_the_rest();
    report_.finish(arguments_.has("json"));
  }

 private:
  bool is_everything() const { return arguments_.operands().empty(); }
  int32_t threads() const { return arguments_.integer("threads", 1, kMostThreads).value_or(0); }

  void read_plugin(const Json& plugin) {
    const std::string path = plugin.at("path");
    std::error_code unreadable;
    const bool chosen =
        !is_everything() && std::filesystem::equivalent(path, arguments_.operands()[0], unreadable);
    for (const auto& [list, kind] : kKinds) {
      for (const Json& one : plugin.at(list)) {
        offered_.push_back({read_component(kind, one), chosen, path.empty()});
      }
    }
    if (chosen || is_everything()) {
      std::ranges::copy(names_in(plugin, "accountants"), std::back_inserter(accountants_));
    }
    if (!chosen) return;
    backends_ = names_in(plugin, "backends");
    sources_ = names_in(plugin, "data_sources");
    collectives_ = names_in(plugin, "collectives");
    reporters_ = names_in(plugin, "reporters");
    exporters_ = names_in(plugin, "exporters");
    model_sources_ = names_in(plugin, "model_sources");
    constexpr std::string_view kOn = " on ";
    for (const std::string& name : names_in(plugin, "kernels")) {
      const size_t split = name.rfind(kOn);
      kernels_.push_back({name.substr(0, split), name.substr(split + kOn.size())});
    }
  }

  void try_backend(const std::string& backend) {
    if (routes_.contains(backend) || untried_.contains(backend)) return;
    if (arguments_.has("device")) {
      untried_[backend] = "--device names another backend";
      return;
    }
    std::optional<OpenDevice> device;
    if (guard([&] { device.emplace(context_.get(), backend, threads()); }) == TENON_OK) {
      check_on(*device);
    } else {
      untried_[backend] = host->last_error();
    }
  }

  void check_on(const OpenDevice& device) {
    const std::string backend = device.facts().string("backend");
    const bool full = arguments_.has("full");
    Bench bench(context_, device, full, [&](const auto& subject) { report_.add(subject); });
    report_.begin_device(device.facts(), bench.records());
    const bool whole = is_everything() || std::ranges::count(backends_, backend) > 0;
    for (const auto& [component, is_chosen, is_standard] : offered_) {
      const auto runs_it = [&, &name = component.name](const PluginKernel& kernel) {
        return kernel.op == name && kernel.backend == backend;
      };
      const bool own =
          is_chosen || (component.kind == "op" && std::ranges::any_of(kernels_, runs_it));
      if (!whole && !own) continue;
      if (is_standard) {
        check_standard_op(bench, component.name);
      } else {
        check_component(bench, component, own || full);
      }
    }
    bench.finish();
    report_.end_device(routes_[backend] = bench.routes());
  }

  // A kernel that ran has been checked as a part of its op.
  void check_the_rest() {
    std::vector<conformance::Subject> rest;
    const auto unchecked = [&](const char* kind, const std::string& name, const std::string& why) {
      conformance::Notes{rest.emplace_back(conformance::Subject{kind, name, ""})}.cannot("runs",
                                                                                         why);
    };
    for (const std::string& backend : backends_) {
      if (untried_.contains(backend)) unchecked("backend", backend, untried_.at(backend));
    }
    for (const auto& [op, backend] : kernels_) {
      const std::string name = text(op, " on ", backend);
      if (untried_.contains(backend)) {
        unchecked("kernel", name, untried_.at(backend));
      } else if (!routes_.at(backend).contains(op)) {
        unchecked("kernel", name, "its op was not tried; --plugin loads the file that offers it");
      } else if (routes_.at(backend).at(op) == TENON_ROUTE_LOOP) {
        unchecked("kernel", name, "it never runs, since the core fuses that op into loops");
      }
    }
    for (const std::string& name : accountants_) {
      rest.push_back(conformance::check_accountant(context_, name));
    }
    for (const std::string& name : sources_) {
      unchecked("data source", name, "it needs files; try 'tenon train RECIPE --dry-run'");
    }
    for (const std::string& name : collectives_)
      unchecked("collectives", name, "it needs several ranks");
    for (const std::string& name : reporters_) {
      unchecked("reporter", name, "it needs a run; try 'tenon train RECIPE --out DIR'");
    }
    for (const std::string& name : exporters_) {
      unchecked("exporter", name, "it needs a run; try 'tenon export RUN --format NAME'");
    }
    for (const std::string& name : model_sources_) {
      unchecked("model source", name, "it needs a model; try 'tenon embed MODEL INPUT'");
    }
    if (!rest.empty()) print_line("On no device");
    for (const conformance::Subject& subject : rest) report_.add(subject);
  }

  static constexpr int64_t kMostThreads = 4096;

  const Arguments& arguments_;
  Context context_;
  Report report_;
  std::vector<Offered> offered_;
  Words accountants_;
  // These four are PLUGIN's.
  Words backends_;
  Words sources_;
  Words collectives_;
  Words reporters_;
  Words exporters_;
  Words model_sources_;
  std::vector<PluginKernel> kernels_;
  std::map<std::string, std::map<std::string, tenon_route>> routes_;  // by backend, then by op
  std::map<std::string, std::string> untried_;                        // why, by backend
};

}  // namespace

Command check_command() {
  return {
      "check",
      "[PLUGIN]",
      "Test a plugin, or Tenon itself on a device",
      "Checks values against float64, gradients against finite differences, per-sample norms\n"
      "against one sample at a time, guard bytes around outputs and workspaces, and replayed\n"
      "runs against plain ones. It lists the ops that a backend lacks.\n\n"
      "PLUGIN is a plugin's file. Without it, every op, layer, loss, metric, optimizer,\n"
      "schedule, clusterer and accountant that is loaded is checked. What could not be checked is\n"
      "listed with the reason. The exit status is 1 if a check fails, or if none could be made.",
      {{"device", "DEVICE",
        "check on this one alone; by default the best, and those for which PLUGIN has a "
        "backend or a kernel"},
       {"full", nullptr, "also run the large cases, and every kind of input"},
       {"threads", "N", "CPU threads; by default, as many as this process is allowed"}},
      [](const Arguments& arguments) { Checker(arguments).run(); }};
}

}  // namespace tenon::app
