#include "recipe/reading.hpp"

#include "base/file.hpp"
#include "base/run_files/layout.hpp"

namespace tenon::recipe {

bool is_stored_with_run(const tenon_recipe& recipe) {
  const std::string folder = recipe.folder.empty() ? "./" : recipe.folder;
  return files::is_same(recipe.name, folder + runs::kRecipeFile) &&
         files::exists(folder + runs::kSummaryFile);
}

void keep_reading(const Setting& root, DataSettings& data) {
  const Setting* table = root.find("data");
  if (table == nullptr || !data.source.options.entries.contains(kReading)) return;
  const Setting* stored = table->find(kReading);
  store(&data.source.options, {{kReading, stored != nullptr ? stored->integer : kFirstReading}});
}

}  // namespace tenon::recipe
