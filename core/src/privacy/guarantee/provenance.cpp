#include "privacy/guarantee/provenance.hpp"

#include <fmt/ranges.h>

#include "base/run_files/layout.hpp"
#include "base/run_files/summary.hpp"
#include "recipe/reading.hpp"

namespace tenon::privacy {
namespace {

// Tenon 1.0 marked nothing, so a recipe is known by the folder that it lies in.
bool is_of_an_older_plain_run(const tenon_recipe& recipe) {
  const std::string folder = recipe.folder.empty() ? "./" : recipe.folder;
  if (!recipe::is_stored_with_run(recipe) || files::exists(folder + runs::kLedgerFile))
    return false;
  const nlohmann::json summary = runs::read_summary(folder);
  return summary.value("abi", "") == "1.0" && !summary.value("private", false);
}

// A value that an override has replaced is the user's own.
recipe::Names plain_statistics(const tenon_recipe& recipe, const recipe::Job& job) {
  recipe::Names keys = job.data.from_rows;
  const bool is_named = job.data.source.calls.fetch != nullptr && job.data.path.empty();
  if (!is_named && is_of_an_older_plain_run(recipe)) keys = {"classes", "mean", "std"};
  const recipe::Setting* table = recipe.root.find("data");
  std::erase_if(keys, [&](const std::string& key) {
    const recipe::Setting* value = table != nullptr ? table->find(key) : nullptr;
    return value == nullptr || value->overridden ||
           (value->kind == recipe::Setting::Kind::kList && value->items.empty());
  });
  return keys;
}

}  // namespace

void require_public_settings(const tenon_recipe& recipe, const recipe::Job& job, const Data& data) {
  const recipe::DataSettings& settings = job.data;
  const std::vector<std::string>& keys = data.settled_from_rows;
  require(keys.empty(), settings.place,
          fmt::format(": a private run needs '{}' under [data]", fmt::join(keys, "', '")),
          ", chosen without looking at the rows of ", data.train.inputs.origin,
          ". Otherwise one row could change how all the others are read",
          std::ranges::count(keys, "mean") > 0 ? "; standardize = false leaves them unscaled" : "");
  if (job.privacy.value().public_statistics) return;
  const recipe::Names marked = plain_statistics(recipe, job);
  require(marked.empty(), settings.place,
          fmt::format(": a plain run computed '{}' from its rows", fmt::join(marked, "', '")),
          ", and no noise would cover them. Put in values that were chosen without the private "
          "rows, and remove 'from_rows'; or, if those rows were public, set public_statistics = "
          "true under [privacy]");
}

void require_public_weights(const model::WeightStore& store, const recipe::Job& job) {
  for (const files::SafetensorsFile& weights : store.files()) {
    const auto mark = weights.metadata().find("private");
    const bool has_guarantee = mark != weights.metadata().end() && mark->second == "true";
    require(
        !weights.is_tenons() || has_guarantee || job.privacy.value().public_weights, weights.path(),
        " was trained without a privacy guarantee, or by Tenon 1.0, so it may show its rows. If "
        "those rows were public, set public_weights = true under [privacy]");
  }
}

}  // namespace tenon::privacy
