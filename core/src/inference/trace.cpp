#include "inference/trace.hpp"

#include "model/embedding.hpp"
#include "training/steps/forward.hpp"

namespace tenon::inference {
namespace {

model::Builder make_builder(const SavedModel& saved, Graph graph, int64_t rows,
                            model::Variables* found) {
  model::JobValues job = training::job_values(graph);
  job.seed = full_like(job.seed, saved.job.seed);
  job.rows = iota(graph, TENON_I32, {rows});
  if (found != nullptr) return model::Builder::initialising(*found, job, true);
  return {model::Builder::Purpose::kEvaluate, saved.variables, job};
}

Value batch_of(Graph graph, const std::string& name, tenon_dtype dtype, Shape shape, int64_t rows) {
  shape[0] = rows;
  return state(graph, name, dtype, shape);
}

}  // namespace

Trace::Trace(const SavedModel& saved, int64_t rows, tenon_dtype dtype, model::Variables* found)
    : saved_(saved),
      graph_(saved.context),
      builder_(make_builder(saved, graph_, rows, found)),
      decoder_(saved.job.data, {dtype, saved.inputs().shape, "", nullptr}),
      decoding_(decoder_.states()),
      inputs_(batch_of(graph_, inputs_state(rows), dtype, saved.inputs().shape, rows)) {
  if (dtype == TENON_I32 && inputs_.rank() == 2) {
    builder_.set_tokens(inputs_, saved.trained.vocabulary);
  }
  output_ = builder_.layers(saved.job.layers, decoder_.decode(inputs_));
}

Value Trace::output() {
  if (saved_.job.test_views.empty()) return output_;
  return training::mean_of_views(builder_, saved_.job, decoder_, inputs_);
}

Value Trace::embedding(const std::string& layer) const {
  const auto& settings = saved_.job.embeddings;
  return model::embedding(builder_, layer.empty() && settings ? settings->layer : layer,
                          saved_.folder);
}

Value Trace::losses() {
  const training::Column& targets = saved_.targets();
  const int64_t rows = inputs_.dim(0);
  return builder_.losses(saved_.job.loss, output(),
                         batch_of(graph_, targets_state(rows), targets.dtype, targets.shape, rows));
}

std::string Trace::author(const tenon_node& node) const {
  // Without the shape of this trace's batch.
  const std::string title = builder_.author(node);
  return title.empty() ? "the model" : title.substr(0, title.rfind(" on ["));
}

const std::vector<float>* Trace::contents(const tenon_node& state) const {
  const std::string name = state.read_attrs().string("name");
  if (name == inputs_state(inputs_.dim(0)) || name == targets_state(inputs_.dim(0))) return nullptr;
  const model::Weights& holder = decoding_.contains(name) ? decoding_ : saved_.weights;
  require(holder.contains(name), author(state), " reads '", name,
          "' outside training, which a weights file does not hold");
  return &holder.at(name);
}

}  // namespace tenon::inference
