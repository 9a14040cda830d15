#include "model/table_parts.hpp"

#include "tenon/plugin.hpp"

namespace tenon::model {
namespace {

// One number, or one for each of the last axis.
Value along_last_axis(const recipe::DataSettings& data, const std::vector<double>& numbers,
                      Value like) {
  require(numbers.size() == 1 || (like.rank() > 1 && std::ssize(numbers) == like.dim(-1)),
          data.place, ": 'target_mean' and 'target_std' have ", numbers.size(),
          " numbers, but need one, or one for each of the last axis of ", like.shape());
  Values parts;
  for (const double number : numbers)
    parts.push_back(constant(like.graph(), TENON_F32, {1}, number));
  return parts.size() == 1 ? parts[0] : concat(parts, 0);
}

}  // namespace

Value with_embedded_categories(Builder& builder, const Split& split, Value inputs) {
  constexpr int64_t kWidth = 16;
  // Small, so that a rare category starts as little more than "other".
  constexpr double kInitialScale = 0.05;
  static const recipe::Use kUse{.type = "categories", .path = "categories"};
  if (split.inputs.kind != TENON_KIND_ENCODED) return inputs;
  Values parts{inputs};
  for (const Column& column : split.extras) {
    if (!column.has_tokens()) continue;
    const auto build = [&](tenon_scope* given) {
      const tenon::Scope scope(given);
      const Value initial = random_normal(scope.key(), {column.vocabulary, kWidth}) * kInitialScale;
      const Value vectors = gather(scope.parameter("weight", initial), scope.column(column.name));
      parts.push_back(reshape(vectors, {inputs.dim(0), kWidth}));
    };
    builder.in_scope(kUse, text("categories.", parts.size() - 1),
                     text("the embedding of '", column.name, "'"), build);
  }
  return parts.size() == 1 ? inputs : concat(parts, 1);
}

Value scale_targets(const recipe::DataSettings& data, Value targets) {
  require(
      targets.dtype() == TENON_F32 || (data.target_mean.empty() && data.target_deviation.empty()),
      data.place, ": 'target_mean' and 'target_std' do not apply to classes");
  if (!data.target_mean.empty())
    targets = targets - along_last_axis(data, data.target_mean, targets);
  if (data.target_deviation.empty()) return targets;
  return targets / along_last_axis(data, data.target_deviation, targets);
}

Value unscale_outputs(const recipe::DataSettings& data, Value outputs) {
  if (!data.target_deviation.empty()) {
    outputs = outputs * along_last_axis(data, data.target_deviation, outputs);
  }
  if (data.target_mean.empty()) return outputs;
  return outputs + along_last_axis(data, data.target_mean, outputs);
}

std::vector<double> target_offset(const recipe::DataSettings& data) {
  const AttrsView keys(&data.source.options);
  return keys.has("target_offset") ? keys.reals("target_offset") : std::vector<double>();
}

Value add_target_offset(const recipe::DataSettings& data, Value outputs) {
  const std::vector<double> offset = target_offset(data);
  return offset.empty() ? outputs : outputs + along_last_axis(data, offset, outputs);
}

}  // namespace tenon::model
