#include "inference/trace.hpp"

#include "data/decoder.hpp"
#include "model/embedding.hpp"
#include "model/table_parts.hpp"

namespace tenon::inference {
namespace {

model::Builder make_builder(const SavedModel& saved, Graph graph, int64_t rows,
                            model::Variables* found) {
  model::JobValues job = model::job_values(graph);
  job.seed = full_like(job.seed, saved.job.seed);
  job.rows = iota(graph, TENON_I32, {rows});
  if (found != nullptr) return model::Builder::initialising(*found, job, true);
  return {model::Builder::Purpose::kEvaluate, saved.variables, job};
}

Split columns_with(const SavedModel& saved, tenon_dtype input_dtype, const Shape& sample) {
  Split split = saved.trained.train;
  std::ranges::copy(sample, split.inputs.shape.begin() + 1);
  if (std::exchange(split.inputs.dtype, input_dtype) != input_dtype) {
    split.inputs.kind = TENON_KIND_NUMBERS;
  }
  return split;
}

}  // namespace

Trace::Trace(const SavedModel& saved, int64_t rows, tenon_dtype dtype, model::Variables* found,
             const Shape& sample)
    : saved_(saved),
      graph_(saved.context),
      builder_(make_builder(saved, graph_, rows, found)),
      columns_(columns_with(saved, dtype, sample)),
      batch_(columns_,
             [&](const Column& column) {
               return state(graph_, batch_state(column.name, rows, sample), column.dtype,
                            column.batch_shape(rows));
             }),
      decoding_(Decoder(saved.job.data, columns_.inputs).states()),
      output_(model::apply_model(builder_, saved.job, batch_)) {}

Value Trace::output() { return model::add_target_offset(saved_.job.data, output_from_offset()); }

Value Trace::output_from_offset() {
  return model::unscale_outputs(saved_.job.data, scaled_output());
}

Value Trace::scaled_output() {
  if (saved_.job.test_views.empty()) return output_;
  return model::mean_of_views(builder_, saved_.job, batch_);
}

Value Trace::embedding(const std::string& layer) const {
  const recipe::Job& job = saved_.job;
  const std::string usual = job.embeddings   ? job.embeddings->layer
                            : job.pretrained ? job.pretrained->embedding
                                             : "";
  return model::embedding(builder_, layer.empty() ? usual : layer, saved_.folder);
}

model::Forward Trace::scored() {
  model::Forward pass{batch_, scaled_output(), output_};
  model::score(builder_, saved_.job, pass);
  return pass;
}

Value Trace::statistics(const recipe::MetricUse& metric, const model::Forward& pass) {
  return builder_.statistics(metric, pass.scores, pass.targets, metric.calls.keep != nullptr);
}

std::string Trace::author(const tenon_node& node) const {
  // Without the shape of this trace's batch.
  const std::string title = builder_.author(node);
  return title.empty() ? "the model" : title.substr(0, title.rfind(" on ["));
}

const std::vector<float>* Trace::contents(const tenon_node& state) const {
  const std::string name = state.read_attrs().string("name");
  if (name.starts_with(kBatchPrefix)) return nullptr;
  const model::Weights& holder = decoding_.contains(name) ? decoding_ : saved_.weights;
  require(holder.contains(name), author(state), " reads '", name,
          "' outside training, which a weights file does not hold");
  return &holder.at(name);
}

}  // namespace tenon::inference
