#include "training/evaluation/confusion.hpp"

#include "training/programs/feed.hpp"
#include "training/steps/batches.hpp"
#include "training/steps/sampling.hpp"

namespace tenon::training {
namespace {

constexpr const char* kCountsState = "confusion/counts";

Cursor cursor(int64_t chunk) { return {"confusion/cursor", chunk}; }

}  // namespace

bool has_confusion(const Task& task, const ModelFacts& model) {
  const Labelling& labels = model.labelling;
  return task.has_accuracy() && !labels.is_multilabel && !labels.is_by_position &&
         task.job.may_share_test_metrics() && labels.classes <= kMostConfusedClasses;
}

void clear_confusion(Graph graph, int64_t classes, int64_t chunk) {
  cursor(chunk).seek(graph, 0);
  assign(kCountsState, constant(graph, TENON_I32, {classes * classes}, 0));
}

void build_confusion_chunk(Graph graph, const Task& task, const Plan& plan, int64_t chunk) {
  const Split& test = task.data.test;
  model::JobValues job = model::job_values(graph);
  job.rows = cursor(chunk).take(graph);
  model::Builder builder(model::Builder::Purpose::kEvaluate, plan.variables, job);
  const Forward pass = forward(builder, task, plan, test, job.rows, Augment::kTestViews);
  const int64_t classes = pass.scores.dim(1);
  // An ignored label's is negative, and so is skipped.
  const Value cells = pass.targets * classes + reshape(argmax(pass.scores, {1}), {chunk});
  const Value ones = cast(less(job.rows, test.rows()), TENON_F32);
  const Value added = cast(scatter_add(ones, cells, classes * classes), TENON_I32);
  assign(kCountsState, state(graph, kCountsState, TENON_I32, added.shape()) + added);
}

std::vector<int64_t> count_confusion(const Programs& programs, const Split& test) {
  const int64_t classes = programs.model.labelling.classes;
  run_over(programs, test, programs.count_confusion);
  const auto counts = programs.session.read<int32_t>(kCountsState, classes * classes);
  return {counts.begin(), counts.end()};
}

}  // namespace tenon::training
