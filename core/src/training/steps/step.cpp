#include "training/steps/step.hpp"

#include "compiler/ops/multiplications.hpp"
#include "model/averaging.hpp"
#include "model/metrics.hpp"
#include "privacy/audit/canaries.hpp"

namespace tenon::training {
namespace {

void check_frozen(const recipe::Job& job, const model::Builder& builder,
                  const model::Variables& variables) {
  if (job.frozen_parameters.empty()) return;
  recipe::Names names = recipe::names_of(builder.outputs());
  for (const auto& [name, variable] : variables) {
    if (variable.role == TENON_VARIABLE_PARAMETER) names.push_back(name);
  }
  recipe::require_matches(job.frozen_parameters, names, "layer or parameter");
}

}  // namespace

ModelFacts build_initialise(Graph graph, const Task& task, Plan& plan, int64_t batch_size) {
  model::JobValues job = model::job_values(graph);
  job.step = full_like(job.step, 0);
  job.rows = iota(graph, TENON_I32, {batch_size});
  assign(model::kStepState, job.step);

  auto builder = model::Builder::initialising(plan.variables, job, task.job.has_given_weights(),
                                              task.job.frozen_parameters);
  const Forward pass = forward(builder, task, plan, task.data.train, job.rows, Augment::kYes);
  check_frozen(task.job, builder, plan.variables);
  if (task.job.averaging) model::start_averages(builder, plan.variables);
  plan.weighs_samples = static_cast<bool>(pass.weights);

  ModelFacts facts{.widest_sample = builder.widest_sample()};
  if (pass.scores) facts.labelling = labelling_of(task.job, pass);
  for (const auto& node : graph.get()->nodes)
    facts.sample_multiplications += multiplications(*node);
  facts.sample_multiplications /= batch_size;
  for (const recipe::MetricUse& metric : task.job.test_metrics) {
    facts.statistics.push_back(
        builder.statistics(metric, pass.scores, pass.targets, task.keeps_rows(metric)).dim(1));
    if (!task.keeps_rows(metric)) continue;
    model::require_room_to_keep(metric, task.data.test.rows(), facts.statistics.back());
  }
  for (const auto& [name, variable] : plan.variables) {
    if (variable.frozen && variable.role == TENON_VARIABLE_PARAMETER) {
      facts.frozen_parameters += element_count(variable.shape);
    }
  }
  require(!builder.parameters().empty(), task.job.layers.back().title,
          " ends a model that has no parameters to train",
          facts.frozen_parameters > 0 ? ": all are frozen" : "");
  check_groups(task.job, plan.variables);
  Values zeros;
  for (const model::Parameter& parameter : builder.parameters()) {
    facts.parameters += parameter.value.elements();
    zeros.push_back(full_like(parameter.value, 0));
  }
  apply_optimizers(builder, task.job, builder.parameters(), zeros);
  if (task.mechanism) privacy::start_canaries(graph, *task.mechanism, plan.variables);
  if (task.mechanism) privacy::require_start_without_data(pass.batch, builder);
  return facts;
}

Values mean_gradients(model::Builder& builder, model::Assignments& next, const Task& task,
                      const Plan& plan, Value rows, int64_t batch_size, const MetricSums* sums,
                      Value* part_weight) {
  const Forward pass = forward(builder, task, plan, task.data.train, rows, Augment::kYes);
  const bool counts = builder.share().stands_in == 0;
  if (sums != nullptr && counts) sums->add(pass, pass.hits);

  // This is the gradient of the mean loss, which itself is never computed.
  Value share = full_like(pass.losses, counts ? 1.0 / static_cast<double>(batch_size) : 0);
  if (pass.weights) {
    const Value weight = sum(pass.weights * share);
    share = share * pass.factors;
    if (part_weight != nullptr) {
      *part_weight = weight;
    } else {
      share = share * inverse_weight(all_sum(builder.share(), weight));
    }
  }
  Values gradients = differentiate(pass.losses, share, values_of(builder.parameters()));
  merge_layer_states(builder.share(), next);
  return gradients;
}

model::Authors build_step(const Task& task, const Plan& plan, Value rows, const MetricSums* sums) {
  const Graph graph = rows.graph();
  model::JobValues job = model::job_values(graph);
  job.share = share_of(plan, rows.elements());
  job.rows = own_part(job.share, rows);
  model::Assignments next;
  model::Builder builder(model::Builder::Purpose::kTrain, plan.variables, job, &next);
  Values gradients = mean_gradients(builder, next, task, plan, job.rows, rows.elements(), sums);
  sum_over_ranks(plan.division, gradients);
  update(builder, next, task, plan, builder.parameters(), gradients);
  commit(next);
  assign(model::kStepState, job.step + 1);
  return builder.authors();
}

privacy::Training private_training(const Task& task, const Plan& plan, const MetricSums* sums) {
  return {.forward =
              [&task, &plan](model::Builder& builder, Value rows) {
                return forward(builder, task, plan, task.data.train, rows, Augment::kYes);
              },
          .record =
              [sums](const Forward& pass, Value counts) {
                if (sums != nullptr) sums->add(pass, pass.hits, counts);
              },
          .sum_over_ranks = [&plan](Values& values) { sum_over_ranks(plan.division, values); },
          .update =
              [&task, &plan](model::Builder& builder, model::Assignments& next, Values gradients) {
                update(builder, next, task, plan, builder.parameters(), std::move(gradients));
              }};
}

}  // namespace tenon::training
