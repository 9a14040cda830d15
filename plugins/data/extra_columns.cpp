#include "extra_columns.hpp"

#include <set>

#include "text/text_file.hpp"

namespace tenon::data {

Option extra_columns_option() {
  return {"extra_columns", TENON_OPTION_TEXTS, "",
          "Columns that a layer or a loss asks for by name; the first layer does not get them"};
}

std::vector<std::string> extra_column_names(Options options) {
  if (!options.has("extra_columns")) return {};
  std::vector<std::string> names = options.strings("extra_columns");
  std::set<std::string> seen;
  for (const std::string& name : names) {
    require(!trim(name).empty(), "'extra_columns' has an empty name");
    require(name != "inputs" && name != "targets", "'extra_columns' cannot have '", name,
            "', which every data set has already");
    require(seen.insert(fold_name(name)).second, "'extra_columns' has ", excerpt(name), " twice");
  }
  return names;
}

}  // namespace tenon::data
