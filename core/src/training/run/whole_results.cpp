#include "training/run/whole_results.hpp"

#include "base/safetensors.hpp"
#include "recipe/resolved.hpp"

namespace tenon::training {
namespace {

void require_whole_results(const tenon_trainer& trainer) {
  const runs::RunFolder& folder = trainer.folder.value();
  const RunRecord& run = trainer.latest_run;
  const auto require_whole = [&](const char* name, bool is_whole) {
    require(is_whole, folder.file(name), " is incomplete");
  };
  const auto require_weights = [&](const char* name) {
    require_whole(name, files::SafetensorsFile(folder.file(name)).is_tenons());
  };
  require_weights(runs::kModelFile);
  if (run.best.epoch > 0) require_weights(runs::kBestFile);

  const files::MappedFile metrics(folder.file(runs::kMetricsFile));
  require_whole(runs::kMetricsFile,
                std::ranges::count(metrics.bytes(), '\n') == std::ssize(run.history.epochs));
  // Keys come and go between releases, but a table does not.
  const recipe::Setting stored = recipe::parse_file(folder.file(runs::kRecipeFile));
  for (const recipe::Setting& table : trainer.recipe.items) {
    const recipe::Setting* found = stored.find(table.key);
    require_whole(runs::kRecipeFile,
                  table.items.empty() || (found != nullptr && !found->items.empty()));
  }
  if (trainer.budget) require_whole(runs::kStatementFile, folder.has(runs::kStatementFile));
}

}  // namespace

bool has_whole_results(const tenon_trainer& trainer) {
  if (guard([&] { require_whole_results(trainer); }) == TENON_OK) return true;
  host->log(
      TENON_LOG_WARNING,
      text(host->last_error(), "; the results are written again from the checkpoint").c_str());
  return false;
}

}  // namespace tenon::training
