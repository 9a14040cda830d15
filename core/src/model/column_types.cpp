#include "model/column_types.hpp"

#include "registry/callbacks.hpp"

namespace tenon::model {
namespace {

// In the order of tenon_column_kind.
constexpr std::array<std::string_view, 5> kKinds{"numbers", "pixels", "tokens", "classes",
                                                 "encoded"};

void describe_column(const Column& column, const std::string& prefix, nlohmann::ordered_json& to) {
  to[prefix + "dtype"] = dtype_name(column.dtype);
  to[prefix + "shape"] = column.sample_shape();
  to[prefix + "kind"] = kKinds.at(column.kind - 1);
}

Column parse_column(const nlohmann::json& from, const std::string& prefix, std::string name) {
  const std::string dtype = from.at(prefix + "dtype");
  Column column{
      .name = std::move(name), .shape = from.at(prefix + "shape"), .origin = "the training data"};
  column.shape.insert(column.shape.begin(), 1);
  for (const tenon_dtype one : {TENON_F32, TENON_I32, TENON_I64, TENON_U8, TENON_BF16}) {
    if (dtype == dtype_name(one)) column.dtype = one;
  }
  require(column.dtype != 0, "'", dtype, "' is no type");
  // Tenon 1.0 stored no kinds.
  if (!from.contains(prefix + "kind")) {
    column.kind = usual_kind(column.name == kTargets ? TENON_COLUMN_TARGETS : TENON_COLUMN_INPUTS,
                             make_type(column.dtype, column.shape));
    return column;
  }
  const std::string kind = from.at(prefix + "kind");
  const auto* found = std::ranges::find(kKinds, kind);
  require(found != kKinds.end(), "'", kind, "' is no kind of column");
  column.kind = static_cast<tenon_column_kind>(found - kKinds.begin() + 1);
  return column;
}

}  // namespace

nlohmann::ordered_json describe_columns(const Split& split) {
  nlohmann::ordered_json data;
  describe_column(split.inputs, "input_", data);
  if (split.targets.dtype != 0) describe_column(split.targets, "target_", data);
  data["vocabulary"] = split.inputs.vocabulary;
  for (const Column& column : split.extras) {
    nlohmann::ordered_json& entry = data["extra_columns"][column.name];
    describe_column(column, "", entry);
    entry["vocabulary"] = column.vocabulary;
  }
  return data;
}

Split parse_columns(const nlohmann::json& data, bool with_targets) {
  Split split{"train", parse_column(data, "input_", kInputs)};
  split.inputs.vocabulary = data.at("vocabulary");
  if (with_targets) split.targets = parse_column(data, "target_", kTargets);
  if (!data.contains("extra_columns")) return split;
  for (const auto& [name, entry] : data.at("extra_columns").items()) {
    split.extras.emplace_back(parse_column(entry, "", name)).vocabulary = entry.at("vocabulary");
  }
  return split;
}

}  // namespace tenon::model
