#include "training/run/understood.hpp"

#include <set>

#include "model/column_types.hpp"
#include "training/run/head.hpp"

namespace tenon::training {
namespace {

// Empty unless the option is there, and is of texts.
recipe::Names texts_under(const tenon_attrs& options, const std::string& key) {
  const auto found = options.entries.find(key);
  if (found == options.entries.end()) return {};
  if (const auto* one = std::get_if<std::string>(&found->second)) return {*one};
  const auto* list = std::get_if<recipe::Names>(&found->second);
  return list != nullptr ? *list : recipe::Names();
}

// A table's source settles a list of the columns of each kind but numbers.
runs::Json describe_table(const tenon_attrs& options) {
  const auto listed = [&](const char* key) {
    const recipe::Names names = texts_under(options, key);
    return std::set(names.begin(), names.end());
  };
  const auto booleans = listed("booleans");
  const auto dates = listed("dates");
  const auto categories = listed("categories");
  const auto missing = listed("missing");
  runs::Json columns = runs::Json::array();
  for (const std::string& name : texts_under(options, "columns")) {
    runs::Json column{{"name", name}, {"kind", "number"}, {"missing", missing.contains(name)}};
    if (booleans.contains(name)) column["kind"] = "boolean";
    if (dates.contains(name)) column["kind"] = "date";
    if (categories.contains(name)) {
      column["kind"] = "category";
      column["categories"] = texts_under(options, "categories." + name).size();
    }
    columns.push_back(std::move(column));
  }
  return columns;
}

}  // namespace

runs::Json describe_understood(const Task& task) {
  const Data& data = task.data;
  // By now they hold what the source has settled.
  const tenon_attrs& options = task.job.data.source.options;
  runs::Json understood = model::describe_columns(data.train);
  understood["source"] = task.job.data.source_name;
  understood["train"] = data.train.inputs.origin;
  understood["test"] = data.holds_out_rows() ? runs::Json() : runs::Json(data.test.inputs.origin);
  if (data.holds_out_rows()) understood["test_fraction"] = task.job.data.held_out_share();
  understood["classes"] = data.class_names;
  if (data.has_classes() && !task.job.privacy) {
    understood["class_count"] = count_classes(task.job, data, "");
  }
  if (runs::Json columns = describe_table(options); !columns.empty()) {
    understood["columns"] = std::move(columns);
  }
  if (!task.job.data.unit.empty()) understood["unit"] = task.job.data.unit;
  understood["id"] = texts_under(options, "id");
  const bool reads_label = data.has_classes() || !data.has_labels();
  understood["label"] = reads_label ? texts_under(options, "label") : recipe::Names();
  return understood;
}

}  // namespace tenon::training
