// The confusion matrix of the test set, counted on the device by a pass of its own.
#pragma once

#include "training/programs/programs.hpp"

namespace tenon::training {

// Its counts take 4 MiB at this size.
constexpr int64_t kMostConfusedClasses = 1024;

// Whether the job has a matrix that its folder may hold.
bool has_confusion(const Task& task, const ModelFacts& model);

// For the program that starts a run.
void clear_confusion(Graph graph, int64_t classes, int64_t chunk);
void build_confusion_chunk(Graph graph, const Task& task, const Plan& plan, int64_t chunk);

// Once in a run, for the weights as they are: [true class, predicted class].
std::vector<int64_t> count_confusion(const Programs& programs, const Split& test);

}  // namespace tenon::training
