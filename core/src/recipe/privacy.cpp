#include "recipe/privacy.hpp"

#include <fmt/format.h>

#include <cmath>
#include <filesystem>

#include "recipe/options.hpp"
#include "recipe/source.hpp"

namespace tenon::recipe {
namespace {

constexpr const char* kDefaultAccountant = "prv";
constexpr int64_t kDefaultCanaries = 20'000;

std::vector<OptionSpec> privacy_options() {
  return {option("enabled", TENON_OPTION_BOOL, "true"),
          option("noise_multiplier", TENON_OPTION_REAL, "", 0, 1e6),
          option("target_epsilon", TENON_OPTION_REAL, ""),
          option("max_grad_norm", TENON_OPTION_REAL, "1", 1e-12, 1e12),
          option("delta", TENON_OPTION_REAL, "1e-5"),
          option("accountant", TENON_OPTION_TEXT, kDefaultAccountant),
          option("sample_rate", TENON_OPTION_REAL, "", 1e-9, 1),
          option("rows", TENON_OPTION_INT, "", 1, 1e9),
          option("unit", TENON_OPTION_TEXT, ""),
          option("rows_per_unit", TENON_OPTION_INT, "", 1, 1024),
          option("multiplicity", TENON_OPTION_INT, "", 1, 1024),
          option("clipping", TENON_OPTION_TEXT, "flat", 0, 0, {"flat", "per_layer"}),
          option("gradients", TENON_OPTION_TEXT, "auto", 0, 0, {"auto", "formed"}),
          option("micro_batch", TENON_OPTION_INT, "0", 0, 1e9),
          option("ledger", TENON_OPTION_TEXT, ""),
          option("budget", TENON_OPTION_REAL, "", 0.01, kMostBudget),
          option("audit", TENON_OPTION_BOOL, ""),
          option("canaries", TENON_OPTION_INT, "", 1000, 1e6),
          option("public_test", TENON_OPTION_BOOL, "false"),
          option("public_statistics", TENON_OPTION_BOOL, "false"),
          option("public_weights", TENON_OPTION_BOOL, "false"),
          option("insecure_seed", TENON_OPTION_BOOL, "false")};
}

Names keys_of(const std::vector<OptionSpec>& specs) {
  Names keys;
  for (const OptionSpec& spec : specs) keys.push_back(spec.name);
  return keys;
}

UseOf<tenon_accountant> use_accountant(const Offering<tenon_accountant>& offering,
                                       const Setting& table) {
  UseOf<tenon_accountant> use;
  use.path = offering.name;
  use.title = text("the accountant '", offering.name, "'");
  use.self = offering.self;
  use.calls = offering.table;
  use.options = read_options(table, offering.options, "[privacy]", keys_of(privacy_options()));
  return use;
}

// The noise is given outright or by a target. An override of one replaces the file's other.
void read_noise(const Setting& table, PrivacySettings& privacy) {
  const Setting* noise = table.find("noise_multiplier");
  const Setting* target = table.find("target_epsilon");
  if (noise == nullptr && target == nullptr) {
    reject(table,
           "a private run needs 'noise_multiplier' or 'target_epsilon' in [privacy], or one of "
           "--noise-multiplier and --target-epsilon");
  }
  if (noise != nullptr && target != nullptr && noise->overridden == target->overridden) {
    reject(*target, "give 'noise_multiplier' or 'target_epsilon', not both: each fixes the other");
  }
  if (target == nullptr || (noise != nullptr && noise->overridden)) {
    privacy.noise_multiplier = std::abs(noise->real);  // not -0
    return;
  }
  if (target->real <= 0) {
    reject(*target, fmt::format("'target_epsilon' must be above 0, not {}", target->real));
  }
  privacy.target_epsilon = target->real;
}

void read_study(const Setting& table, const std::string& folder, PrivacySettings& privacy) {
  const Setting* ledger = table.find("ledger");
  if (const Setting* budget = table.find("budget")) {
    if (ledger == nullptr) {
      reject(*budget,
             "'budget' is for a study, and needs 'ledger', the file that its runs share. One run's "
             "limit is 'target_epsilon'");
    }
    privacy.budget = budget->real;
  }
  if (ledger == nullptr) return;
  if (text_of(*ledger).empty()) reject(*ledger, "'ledger' is empty, and must name a file");
  if (privacy.insecure_seed || privacy.noise_multiplier == 0.0) {
    reject(*ledger, "a run with ", privacy.insecure_seed ? "'insecure_seed'" : "no noise",
           " has no guarantee, so no study's budget can cover it");
  }
  privacy.ledger = std::filesystem::absolute(path_of(*ledger, folder));
}

}  // namespace

std::optional<PrivacySettings> read_privacy(const Setting& table, const Registry& registry,
                                            const std::string& folder) {
  const Setting* enabled = table.find("enabled");
  if (enabled != nullptr && enabled->kind == Setting::Kind::kBoolean && enabled->integer == 0) {
    return std::nullopt;
  }
  const Setting* name = table.find("accountant");
  const auto accountant = find_offering(registry.accountants, "accountant",
                                        name != nullptr ? text_of(*name) : kDefaultAccountant,
                                        name != nullptr ? name->place : table.place);
  const tenon_attrs attrs =
      read_options(table, privacy_options(), "[privacy]", keys_of(accountant.options));
  const AttrsView options(&attrs);

  PrivacySettings privacy;
  privacy.place = table.place;
  privacy.accountant = use_accountant(accountant, table);
  privacy.max_grad_norm = options.real("max_grad_norm");
  privacy.delta = options.real("delta");
  if (privacy.delta <= 0 || privacy.delta >= 1) {
    reject(*table.find("delta"),
           fmt::format("'delta' must be above 0 and below 1, not {}", privacy.delta));
  }
  privacy.has_default_delta = table.find("delta") == nullptr;
  if (options.has("rows")) privacy.rows = options.integer("rows");
  read_noise(table, privacy);
  if (options.has("sample_rate")) privacy.sample_rate = options.real("sample_rate");
  if (options.has("multiplicity")) privacy.multiplicity = options.integer("multiplicity");
  privacy.per_layer = options.string("clipping") == "per_layer";
  privacy.form_gradients = options.string("gradients") == "formed";
  privacy.micro_batch = options.integer("micro_batch");
  if (options.has("audit") && options.flag("audit")) {
    privacy.canaries = options.has("canaries") ? options.integer("canaries") : kDefaultCanaries;
  }
  privacy.public_test = options.flag("public_test");
  privacy.public_statistics = options.flag("public_statistics");
  privacy.public_weights = options.flag("public_weights");
  privacy.insecure_seed = options.flag("insecure_seed");
  read_study(table, folder, privacy);
  return privacy;
}

UseOf<tenon_accountant> resolve_accountant(const Registry& registry, const std::string& name) {
  Setting defaults;
  defaults.place = "accounting";
  return use_accountant(find_offering(registry.accountants, "accountant",
                                      name.empty() ? kDefaultAccountant : name, ""),
                        defaults);
}

}  // namespace tenon::recipe
