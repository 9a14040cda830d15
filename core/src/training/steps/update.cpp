#include "training/steps/update.hpp"

#include "compiler/graph/naming.hpp"
#include "model/averaging.hpp"
#include "training/steps/parallel_step.hpp"

namespace tenon::training {
namespace {

// What one parameter is updated with.
struct Rule {
  const recipe::UseOf<tenon_optimizer>* optimizer;
  Value rate;
  Value learns{};  // a scalar that is zero once the parameter has stopped; empty if it never does
};

Rule group_rule(Graph graph, model::Builder& builder, const recipe::Job& job, size_t number) {
  const recipe::ParameterGroup& group = job.groups[number];
  const model::JobValues values = model::job_values(graph);
  const Value steps =
      group.epochs ? minimum(values.steps_per_epoch * *group.epochs, values.total_steps) : Value();
  const Value rate = state(graph, rate_state(number), TENON_F32, {});
  return {&group.optimizer, rate * builder.rate_factor(group.schedule, steps),
          steps ? less(values.step, steps) : Value()};
}

// As torch.nn.utils.clip_grad_norm_.
void clip_norm(Values& gradients, double limit) {
  Value squares;
  for (const Value gradient : gradients) {
    const Value own = sum(gradient * gradient);
    squares = squares ? squares + own : own;
  }
  const Value factor = minimum(limit / (sqrt(squares) + 1e-6), 1);
  for (Value& gradient : gradients) gradient = gradient * factor;
}

// The latest weights' share in the average. Until its first term, the average follows them.
Value latest_share(Graph graph, const recipe::Averaging& averaging) {
  const model::JobValues job = model::job_values(graph);
  const Value period = averaging.by_epoch ? job.steps_per_epoch : full_like(job.step, 1);
  const Value steps = maximum(job.step + 1 - job.steps_per_epoch * (averaging.start_epoch - 1), 1);
  const Value terms = cast(maximum(steps / period, 1), TENON_F32);
  const Value share = averaging.decay ? full_like(terms, 1 - *averaging.decay) : 1 / terms;
  return select(less(period, steps), select(equal(steps % period, 0), share, 0), 1);
}

}  // namespace

std::optional<size_t> group_of(const recipe::Job& job, const model::Variable& parameter) {
  const auto found = std::ranges::find_if(job.groups, [&](const recipe::ParameterGroup& group) {
    return (group.ranks.empty() || std::ranges::count(group.ranks, std::ssize(parameter.shape))) &&
           (group.patterns.empty() || recipe::any_matches(group.patterns, parameter.name));
  });
  if (found == job.groups.end()) return std::nullopt;
  return found - job.groups.begin();
}

void check_groups(const recipe::Job& job, const model::Variables& variables) {
  recipe::Names names;
  std::set<std::optional<size_t>> used;
  for (const auto& [name, variable] : variables) {
    if (variable.role == TENON_VARIABLE_PARAMETER) names.push_back(name);
    if (variable.is_trained()) used.insert(group_of(job, variable));
  }
  for (size_t i = 0; i < job.groups.size(); ++i) {
    recipe::require_matches(job.groups[i].patterns, names, "parameter");
    require(used.contains(i), job.groups[i].place,
            ": this group gets no parameter: each has another name or rank, is frozen, or is in an "
            "earlier group. --dry-run lists them");
  }
}

void apply_optimizers(model::Builder& builder, const recipe::Job& job,
                      const std::vector<model::Parameter>& given, Values gradients) {
  const Graph graph = gradients.at(0).graph();
  const Naming naming(graph, "update");
  // A copy, since the builder's own list may grow.
  const std::vector<model::Parameter> parameters(given.begin(), given.end());
  const Value rate = state(graph, kRateState, TENON_F32, {}) * builder.rate_factor(job.schedule);
  std::vector<Rule> by_group;
  by_group.reserve(job.groups.size());
  for (size_t i = 0; i < job.groups.size(); ++i) {
    by_group.push_back(group_rule(graph, builder, job, i));
  }

  std::vector<Rule> rules;
  for (size_t i = 0; i < parameters.size(); ++i) {
    const auto group = group_of(job, *parameters[i].variable);
    const Rule& rule = rules.emplace_back(group ? by_group[*group] : Rule{&job.optimizer, rate});
    if (rule.learns) gradients[i] = select(rule.learns, gradients[i], 0);
    if (const auto limit = job.clip_value) {
      // Unlike a minimum, this lets NaN through to the check for divergence.
      const Value bound = full_like(gradients[i], *limit);
      gradients[i] = select(less(bound, gradients[i]), bound,
                            select(less(gradients[i], -bound), -bound, gradients[i]));
    }
  }
  if (job.clip_norm) clip_norm(gradients, *job.clip_norm);
  for (size_t i = 0; i < parameters.size(); ++i) {
    builder.update(*rules[i].optimizer, parameters[i], gradients[i], rules[i].rate,
                   rules[i].learns);
  }
}

void update(model::Builder& builder, model::Assignments& next, const Task& task, const Plan& plan,
            const std::vector<model::Parameter>& parameters, Values gradients) {
  const Graph graph = gradients.at(0).graph();
  apply_optimizers(builder, task.job, parameters, std::move(gradients));
  const Naming naming(graph, "update");
  if (const auto& averaging = task.job.averaging) {
    model::average(next, plan.variables, latest_share(graph, *averaging));
  }
  if (plan.division.divides() && plan.mixed_devices) take_first_ranks_model(next);
}

}  // namespace tenon::training
