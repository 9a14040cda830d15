#include "training/steps/step.hpp"

#include "privacy/clipping/separation.hpp"
#include "compiler/graph/naming.hpp"

namespace tenon::training {
namespace {

// The model that a private run starts from is as public as the one that it ends with.
void require_start_without_data(const Forward& batch, const model::Builder& builder) {
  clipping::Separation separation(batch.inputs.dim(0), {batch.inputs, batch.targets});
  for (const auto& node : batch.losses.graph().get()->nodes) {
    if (node->op != "tenon.assign" || separation.is_shared(node->inputs[0])) continue;
    fail(TENON_ERROR_INPUT, builder.author(*node),
         " cannot be trained privately: the first value of '", node->read_attrs().string("name"),
         "' comes from the data, which no noise would cover");
  }
}

int64_t count_multiplications(Graph graph) {
  int64_t count = 0;
  for (const auto& node : graph.get()->nodes) {
    if (node->op != "tenon.matmul" && node->op != "tenon.conv2d") continue;
    const Value result = node->output();
    const Value right = node->inputs[1];
    const int64_t matrices = node->op == "tenon.matmul" && right.rank() == 3 ? right.dim(0) : 1;
    count += result.elements() / result.dim(-1) * (right.elements() / matrices);
  }
  return count;
}

}  // namespace

Values values_of(const std::vector<model::Parameter>& parameters) {
  Values values;
  values.reserve(parameters.size());
  for (const model::Parameter& parameter : parameters) values.push_back(parameter.value);
  return values;
}

ModelFacts build_initialise(Graph graph, Workload& work, int64_t batch_size) {
  model::JobValues job = job_values(graph);
  job.step = full_like(job.step, 0);
  job.rows = iota(graph, TENON_I32, {batch_size});
  assign(kStepState, job.step);

  auto builder = model::Builder::initialising(work.variables, job, work.given_weights,
                                              work.job.averaging.has_value());
  const Forward batch = forward(builder, work, work.data.train, job.rows, Augment::kYes);

  ModelFacts facts{.outputs = batch.output.elements() / batch_size,
                   .widest_sample = builder.widest_sample(),
                   .sample_multiplications = count_multiplications(graph) / batch_size};
  for (const auto& [name, variable] : work.variables) {
    if (variable.frozen && variable.role == TENON_VARIABLE_PARAMETER) {
      facts.frozen_parameters += element_count(variable.shape);
    }
  }
  require(!builder.parameters().empty(), work.job.layers.back().title,
          " ends a model that has no parameters to train",
          facts.frozen_parameters > 0 ? ": all are frozen" : "");
  check_groups(work.job, work.variables);
  Values zeros;
  for (const model::Parameter& parameter : builder.parameters()) {
    facts.parameters += parameter.value.elements();
    zeros.push_back(full_like(parameter.value, 0));
  }
  update(graph, builder, work.job, zeros);
  if (work.mechanism) require_start_without_data(batch, builder);
  return facts;
}

Values mean_gradients(model::Builder& builder, const Workload& work, Value rows, int64_t batch_size,
                      const Tally* tally) {
  if (is_shared(builder.share())) builder.hold_back([](const model::Variable&) { return true; });
  const Forward batch = forward(builder, work, work.data.train, rows, Augment::kYes);
  const bool counts = builder.share().stands_in == 0;
  if (tally != nullptr && counts) {
    const Naming naming(rows.graph(), "metrics");
    tally->add(batch);
  }

  // This is the gradient of the mean loss, which itself is never computed.
  const Value share = full_like(batch.losses, counts ? 1.0 / static_cast<double>(batch_size) : 0);
  Values gradients = differentiate(batch.losses, share, values_of(builder.parameters()));
  merge_layer_states(builder);
  return gradients;
}

model::Authors build_step(const Workload& work, Value rows, const Tally* tally) {
  const Graph graph = rows.graph();
  model::JobValues job = job_values(graph);
  job.share = share_of(work, rows.elements());
  job.rows = own_part(job.share, rows);
  model::Builder builder(model::Builder::Purpose::kTrain, work.variables, job);
  update_together(graph, builder, work,
                  mean_gradients(builder, work, job.rows, rows.elements(), tally));
  assign(kStepState, job.step + 1);
  return builder.authors();
}

}  // namespace tenon::training
