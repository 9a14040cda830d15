#include "training/run/sparse_labels.hpp"

#include <set>

#include "compiler/graph/graph.hpp"
#include "model/forward.hpp"
#include "registry/context.hpp"

namespace tenon::training {
namespace {

// 0 if the model does not take these rows, which compiling it will explain.
int64_t count_outputs(tenon_context* context, const Task& task) {
  constexpr int64_t kRows = 2;
  int64_t outputs = 0;
  guard([&] {
    const OwnedGraph graph(context);
    model::Variables variables;
    model::JobValues values = model::job_values(graph);
    values.rows = iota(graph, TENON_I32, {kRows});
    model::Builder builder = model::Builder::initialising(variables, values, true);
    const model::Batch batch(task.data.train, [&](const Column& column) {
      return state(graph, "batch/" + column.name, column.dtype, column.batch_shape(kRows));
    });
    outputs = model::apply_model(builder, task.job, batch).dim(-1);
  });
  return outputs;
}

bool takes_classes(const Registry& registry, const std::string& source) {
  const auto found = registry.data_sources.find(source);
  return found != registry.data_sources.end() &&
         std::ranges::count(found->second.options, "classes", &OptionSpec::name) > 0;
}

// Gives each label's position among `labels`, which ascend.
class RenumberedLabels final : public ColumnSource {
 public:
  RenumberedLabels(std::shared_ptr<ColumnSource> source, const std::set<int32_t>& labels)
      : source_(std::move(source)), labels_(labels.begin(), labels.end()) {}

  void read(int64_t first, int64_t count, char* to) const override {
    source_->read(first, count, to);
    for (int32_t& label : std::span(reinterpret_cast<int32_t*>(to), count)) {
      label = static_cast<int32_t>(std::ranges::lower_bound(labels_, label) - labels_.begin());
    }
  }

 private:
  std::shared_ptr<ColumnSource> source_;
  std::vector<int32_t> labels_;
};

}  // namespace

bool name_sparse_labels(tenon_context* context, Task& task, bool has_starter) {
  Data& data = task.data;
  const recipe::Job& job = task.job;
  if (job.privacy || job.is_self_supervised() || !data.has_classes() || !data.class_names.empty() ||
      !takes_classes(registry_of(context), job.data.source_name)) {
    return false;
  }
  std::set<int32_t> labels;
  for (const Split* split : {&data.train, &data.test}) {
    for (const int32_t label : split->targets.values<int32_t>()) labels.insert(label);
  }
  const int64_t count = std::ssize(labels);
  if (count < 2 || *labels.begin() < 0 || *labels.rbegin() < count) return false;
  const bool sizes_head = has_starter || (job.pretrained && !job.pretrained->head.empty() &&
                                          job.pretrained->outputs == 0);
  if (!sizes_head && count_outputs(context, task) != count) return false;
  std::vector<std::string> names(count);
  std::ranges::transform(labels, names.begin(), [](int32_t label) { return text(label); });
  settle_classes(data, task.job.data, names);
  for (Column* targets : {&data.train.targets, &data.test.targets}) {
    targets->source = std::make_shared<RenumberedLabels>(targets->source, labels);
    targets->on_device = nullptr;
  }
  return true;
}

}  // namespace tenon::training
