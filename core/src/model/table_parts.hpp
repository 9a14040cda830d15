// What a model of a table has around its layers: embedded categories, and the targets' scale.
#pragma once

#include "data/split.hpp"
#include "model/builder.hpp"

namespace tenon::model {

// Encoded inputs are followed by a learnt vector for each column of tokens that `split` has.
Value with_embedded_categories(Builder& builder, const Split& split, Value inputs);

// From the data's units to those in which the model learns, and back.
Value scale_targets(const recipe::DataSettings& data, Value targets);
Value unscale_outputs(const recipe::DataSettings& data, Value outputs);

// What the source has subtracted from real targets in float64. Mostly empty.
std::vector<double> target_offset(const recipe::DataSettings& data);
Value add_target_offset(const recipe::DataSettings& data, Value outputs);

}  // namespace tenon::model
