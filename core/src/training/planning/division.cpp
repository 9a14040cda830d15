#include "training/planning/division.hpp"

#include <cmath>

#include "data/decoder.hpp"
#include "runtime/fitting.hpp"
#include "runtime/ranks/balance.hpp"
#include "runtime/ranks/team.hpp"
#include "training/planning/planner.hpp"

namespace tenon::training {
namespace {

constexpr int64_t kMostTrialRows = 256;

// A copy of the first rows. Secret ones must not sway a timing, so those are zeros.
Split trial_rows(const Task& task, int64_t rows) {
  const Split& split = task.data.train;
  Split part{split.name, split.inputs, split.targets, split.extras};
  for (Column* column : part.columns()) {
    column->shape[0] = rows;
    char* memory = column->allocate();
    std::fill_n(memory, column->bytes(), 0);
    if (!task.is_secret(split)) split.find(column->name)->read(0, rows, memory);
  }
  return part;
}

// Nothing if the device lacks the memory.
std::optional<Pass> prepare_trial(const Target& target, const Session& session, const Task& task,
                                  const Plan& plan, int64_t rows) {
  Split split = trial_rows(task, rows);
  model::Variables variables;
  const auto compile = [&](bool initialises) {
    const OwnedGraph graph(target.context);
    const Value one = constant(graph, TENON_I64, {}, 1);
    const model::JobValues job{one, one, one, one, iota(graph, TENON_I32, {rows})};
    auto builder = initialises ? model::Builder::initialising(variables, job, false,
                                                              task.job.frozen_parameters)
                               : model::Builder(model::Builder::Purpose::kTrain, variables, job);
    const Value losses = forward(builder, task, plan, split, job.rows, Augment::kYes).losses;
    if (initialises) return session.compile(graph);
    const Values gradients =
        differentiate(losses, full_like(losses, 1), values_of(builder.parameters()));
    for (size_t i = 0; i < gradients.size(); ++i) assign(text("gradient/", i), gradients[i]);
    return session.compile(graph);
  };
  tenon_program* initialise = compile(true);
  tenon_program* step = compile(false);
  const tenon_session_usage usage = session.usage();
  if (usage.state_bytes + usage.arena_bytes > usage.available_bytes && rows > 2) return {};

  session.allocate();
  Decoder(task.job.data, split.inputs).upload(session);
  move_to_device(session, split);
  session.run(initialise);
  return Pass{step, 1, rows};
}

double time_rows(const Target& target, const Task& task, const Plan& plan, int64_t wanted) {
  double seconds = 0;
  const int64_t most = std::min({wanted, kMostTrialRows, task.planned_rows(task.data.train)});
  largest_that_fits(most, 2, [&](int64_t rows) {
    const Session session(target.device, target.options);
    const std::optional<Pass> trial = prepare_trial(target, session, task, plan, rows);
    if (!trial) return 1;
    seconds = ranks::time_program(session, trial->program) / static_cast<double>(rows);
    return 0;
  });
  return seconds * static_cast<double>(wanted);
}

}  // namespace

void divide_batches(const Target& target, const Task& task, Plan& plan, int64_t batch_size) {
  if (!target.device->team) return;
  plan.mixed_devices = target.device->team->is_mixed();
  ranks::Trial trial;
  if (!ranks::world().any(target.options.deterministic != 0 || target.dry_run)) {
    trial = [&](int64_t rows) { return time_rows(target, task, plan, rows); };
  }
  plan.division = ranks::balance(*target.device, batch_size, trial);
}

Programs plan_together(const Target& target, const Task& task, const Plan& plan, Sizes sizes) {
  std::optional<Programs> programs = plan_programs(target, task, plan, sizes);
  if (task.mechanism) return std::move(*programs);
  while (true) {
    const auto [least, most] = std::ranges::minmax(ranks::world().gather(programs->micro_batch));
    if (least == most) return std::move(*programs);
    if (programs->micro_batch == least) continue;
    programs.reset();
    sizes.micro_batch = least;
    programs = plan_programs(target, task, plan, sizes);
  }
}

}  // namespace tenon::training
