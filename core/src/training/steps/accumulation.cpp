#include "training/steps/accumulation.hpp"

#include "privacy/clipping/separation.hpp"
#include "training/steps/sampling.hpp"

namespace tenon::training {
namespace {

constexpr const char* kPlaceState = "accumulation/place";
constexpr const char* kWeightState = "accumulation/weight";

std::string sum_state(const model::Variable& variable) { return "summed/" + variable.name; }

Value sum_so_far(const model::Parameter& parameter) {
  return state(parameter.value.graph(), sum_state(*parameter.variable), TENON_F32,
               parameter.value.shape());
}

}  // namespace

bool splits_exactly(Graph graph, const Task& task, const Plan& plan, int64_t rows) {
  if (task.job.is_self_supervised()) return false;
  model::JobValues job = model::job_values(graph);
  job.rows = state(graph, "rows", TENON_I32, {rows});
  model::Builder builder(model::Builder::Purpose::kTrain, plan.variables, job);
  const Forward pass = forward(builder, task, plan, task.data.train, job.rows, Augment::kYes);
  Values samples = pass.batch.columns();
  samples.push_back(job.rows);
  const bool keeps_state = std::ranges::any_of(graph.get()->nodes, [&](const auto& node) {
    return node->op == "tenon.assign" && !builder.author(*node).empty();
  });
  return !keeps_state && pass.losses.elements() == rows &&
         clipping::Separation(rows, samples).holds(pass.losses, 1);
}

void clear_gradient_sums(Graph graph, const Plan& plan) {
  assign(kPlaceState, constant(graph, TENON_I32, {}, 0));
  if (plan.weighs_samples) assign(kWeightState, constant(graph, TENON_F32, {}, 0));
  for (const auto& [name, variable] : plan.variables) {
    if (variable.is_trained()) {
      assign(sum_state(variable), constant(graph, TENON_F32, variable.shape, 0));
    }
  }
}

model::Authors build_part(Graph graph, const Task& task, const Plan& plan, const Batching& batching,
                          int64_t rows, const MetricSums* sums) {
  const Value place = state(graph, kPlaceState, TENON_I32, {});
  assign(kPlaceState, place + rows);
  model::JobValues job = model::job_values(graph);
  job.share = share_of(plan, rows);
  job.rows = gather(ready_rows(graph, batching),
                    own_part(job.share, iota(graph, TENON_I32, {rows})) + place);
  model::Assignments next;
  model::Builder builder(model::Builder::Purpose::kTrain, plan.variables, job, &next);
  Value weight;
  const Values gradients =
      mean_gradients(builder, next, task, plan, job.rows, batching.size, sums, &weight);
  if (weight) assign(kWeightState, state(graph, kWeightState, TENON_F32, {}) + weight);
  commit(next);
  for (size_t i = 0; i < gradients.size(); ++i) {
    const model::Parameter& parameter = builder.parameters()[i];
    assign(sum_state(*parameter.variable), sum_so_far(parameter) + gradients[i]);
  }
  return builder.authors();
}

void build_update(Graph graph, const Task& task, const Plan& plan, const Batching& batching,
                  int64_t rows) {
  const model::JobValues job = model::job_values(graph);
  model::Assignments next;
  model::Builder builder(model::Builder::Purpose::kTrain, plan.variables, job, &next);
  const std::vector parameters = model::trained_parameters(graph, plan.variables);
  // The parts divide by a full batch's size, so that a short batch can share their programs.
  Value factor;
  if (plan.weighs_samples) {
    factor = inverse_weight(
        all_sum(share_of(plan, batching.size), state(graph, kWeightState, TENON_F32, {})));
  } else if (rows != batching.size) {
    factor = constant(graph, TENON_F32, {},
                      static_cast<double>(batching.size) / static_cast<double>(rows));
  }
  Values gradients;
  for (const model::Parameter& parameter : parameters) {
    gradients.push_back(factor ? sum_so_far(parameter) * factor : sum_so_far(parameter));
  }
  sum_over_ranks(plan.division, gradients);
  update(builder, next, task, plan, parameters, gradients);
  commit(next);
  clear_gradient_sums(graph, plan);
  sample_rows(graph, batching);
  assign(model::kStepState, job.step + 1);
}

}  // namespace tenon::training
