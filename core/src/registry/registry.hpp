// What the loaded plugins offer, by kind and name.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/abi.hpp"
#include "tenon/collective.h"
#include "tenon/export.h"
#include "tenon/pretrained.h"
#include "tenon/report.h"

namespace tenon {

// Leaves out empty parts.
std::vector<std::string> split_text(std::string_view joined, char separator);
bool is_backend_name(std::string_view name);

struct OptionSpec {
  std::string name;
  std::string help;
  tenon_option_kind kind = 0;
  std::optional<std::string> fallback;  // none: required; empty: may be absent
  std::vector<std::string> choices;
  double minimum = 0;
  double maximum = 0;
};

struct Component {
  std::string name;
  std::string help;
  std::string plugin;
  std::vector<OptionSpec> options;
  std::shared_ptr<void> self;
  std::string examples;
  // In a run's folder: a reporter's files, or an exporter's of the last and of the best weights.
  // The name of a folder ends in '/'.
  std::vector<std::string> files{};
};

template <class Table>
struct Offering : Component {
  Table table{};
};

template <class Table>
using Offerings = std::map<std::string, Offering<Table>, std::less<>>;

struct PluginInfo {
  std::string name;
  std::string version;
  std::string path;  // empty unless it came from a file
};

enum class Admit { kEverything, kBackendsAndKernels };

// Entries never move. Opening a device may add to `plugins`, `backends` and `kernels`; other
// threads may read the rest meanwhile.
struct Registry {
  std::deque<PluginInfo> plugins;
  Offerings<tenon_op> ops;
  Offerings<tenon_layer> layers;
  Offerings<tenon_loss> losses;
  Offerings<tenon_evaluation_metric> metrics;
  Offerings<tenon_optimizer> optimizers;
  Offerings<tenon_schedule> schedules;
  Offerings<tenon_clusterer> clusterers;
  Offerings<tenon_data_source> data_sources;
  Offerings<tenon_model_source> model_sources;
  Offerings<tenon_accountant> accountants;
  Offerings<tenon_reporter> reporters;
  Offerings<tenon_exporter> exporters;
  Offerings<tenon_backend> backends;
  Offerings<tenon_collectives> collectives;
  Offerings<tenon_kernel_source> kernels;  // by kernel_key

  // Runs a plugin's entry point, and keeps everything that it registers or, on failure, nothing.
  void add_plugin(tenon_plugin_entry_fn entry, const std::string& path,
                  Admit admitted = Admit::kEverything);
};

// Calls `visit` with each kind's plural name and its member of the registry.
template <class Visit>
void for_each_kind(const Visit& visit) {
  visit("ops", &Registry::ops);
  visit("layers", &Registry::layers);
  visit("losses", &Registry::losses);
  visit("metrics", &Registry::metrics);
  visit("optimizers", &Registry::optimizers);
  visit("schedules", &Registry::schedules);
  visit("clusterers", &Registry::clusterers);
  visit("data_sources", &Registry::data_sources);
  visit("model_sources", &Registry::model_sources);
  visit("accountants", &Registry::accountants);
  visit("reporters", &Registry::reporters);
  visit("exporters", &Registry::exporters);
  visit("backends", &Registry::backends);
  visit("collectives", &Registry::collectives);
  visit("kernels", &Registry::kernels);
}

inline std::string kernel_key(std::string_view op, std::string_view backend) {
  return text(op, " on ", backend);
}

// Each part of the core fills its own entries of the host table.
void lend_registration(tenon_host& table);

}  // namespace tenon
