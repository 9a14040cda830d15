// What the losses share. Each gives one number per sample.
#pragma once

#include "layers.hpp"

namespace tenon::layers {

void offer_binary_losses(const Registrar& registrar);
void offer_regression_losses(const Registrar& registrar);

constexpr Option kIgnore{"ignore", TENON_OPTION_TEXTS, "",
                         "Classes whose labels count for nothing, by name or number"};
constexpr double kMostWeight = 1e6;

// F32 [count] from an option that has a number for each of the `what`.
Value weights_for(Options options, const char* name, Graph graph, int64_t count, const char* what);

// F32 [N], from [N, ...].
Value sum_by_sample(Value x);
Value mean_by_sample(Value x);

// The output must be [N, ..., C] for classes [N, ...], which are -1 where there is none.
void require_scores(Value output, Value classes);
// In the output's shape, and zero where there is no class.
Value one_hot(Value output, Value classes);
// Real targets in the output's shape.
Value like_output(Value output, Value target);

// Each label's softmax cross-entropy, in the shape of `classes`. It means nothing where that is -1.
Value label_entropies(Value output, Value classes, double smoothing = 0);
// Each label's class weight from the option "weights", or 1; and 0 where there is no label.
Value label_weights(Options options, Value output, Value classes);

// A sample's loss from a term and a weight for each label: the terms' sum over the weights' sum. A
// sample with one label keeps its term, or the weight would cancel.
Value weighted_mean(Value terms, Value weights);
// With these, a batch's loss is the sum of all its terms over the sum of all its weights.
WeightedLoss::Weights pooled(Value weights);
// Those for `label_weights`, or none where all are 1.
WeightedLoss::Weights weigh_classes(Scope scope, Options options, Value output, Value classes);

}  // namespace tenon::layers
