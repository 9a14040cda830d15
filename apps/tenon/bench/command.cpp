// The bench command.
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "bench/csv.hpp"
#include "bench/points.hpp"
#include "bench/steps.hpp"
#include "bench/timing.hpp"
#include "commands.hpp"
#include "console.hpp"
#include "profile.hpp"

namespace tenon::app {
namespace {

struct Workload {
  std::string name;
  std::optional<Recipe> recipe{};
  bool by_step = false;                   // else whole runs are timed
  std::optional<Recipe> plain{};          // beside a private step
  const PointWorkload* points = nullptr;  // in place of a recipe
};

bool times_steps(const Workload& workload) { return workload.by_step; }
bool times_privacy(const Workload& workload) { return workload.plain.has_value(); }
bool times_points(const Workload& workload) { return workload.points != nullptr; }
bool times_runs(const Workload& workload) { return workload.recipe && !workload.by_step; }

// A mistyped last name should not cost the time of the others.
std::vector<Workload> open_workloads(const Arguments& arguments) {
  std::vector<Workload> workloads;
  for (const std::string& name : arguments.operands()) {
    if (const PointWorkload* points = find_point_workload(name, arguments)) {
      workloads.push_back({.name = points->name, .points = points});
      continue;
    }
    if (lower_case(name) == "simclr" && !arguments.has("data")) {
      workloads.push_back({"simclr", simclr_step_recipe(arguments), true});
      continue;
    }
    const auto steps = find_step_workloads(name);
    if (steps.empty()) workloads.push_back({name, open_recipe(name, arguments)});
    for (const StepWorkload& step : steps) {
      require(!arguments.has("data"), name, " is timed on random data, so leave out --data");
      require(!arguments.has("no-privacy"), name,
              " is timed both with and without privacy, so leave out --no-privacy");
      Recipe with_privacy = step_recipe(step, arguments);
      Recipe plain = step_recipe(step, arguments);
      with_privacy.set("privacy.enabled", "true");
      plain.set("privacy.enabled", "false");
      workloads.push_back({step.name, std::move(with_privacy), true, std::move(plain)});
    }
  }
  require(!arguments.has("steps") || std::ranges::any_of(workloads, times_steps),
          "--steps applies only to simclr and to private steps, such as dp-mnist or layers");
  for (const char* flag : {"max-time-ratio", "max-memory-ratio"}) {
    require(!arguments.has(flag) || std::ranges::any_of(workloads, times_privacy), "--", flag,
            " applies only to private steps, such as dp-mnist or layers");
  }
  require(!arguments.has("rows") || std::ranges::any_of(workloads, times_points),
          "--rows applies only to the kmeans and knn workloads");
  return workloads;
}

Words csv_columns(const std::vector<Workload>& workloads) {
  Words keys{"workload"};
  const bool trains = !std::ranges::all_of(workloads, times_points);
  if (trains) keys.emplace_back("step_ms");
  if (std::ranges::any_of(workloads, times_steps)) {
    keys.insert(keys.end(), {"plain_step_ms", "time_ratio", "step_bytes", "plain_step_bytes",
                             "memory_ratio", "job_bytes", "plain_job_bytes", "job_memory_ratio"});
  }
  if (trains) keys.insert(keys.end(), {"batch_size", "steps", "parameters"});
  if (!std::ranges::all_of(workloads, times_steps)) {
    keys.insert(keys.end(), {"steady_s", "first_s"});
  }
  if (std::ranges::any_of(workloads, times_runs)) {
    keys.insert(keys.end(), {"epochs", "train_samples", "test_accuracy"});
  }
  if (std::ranges::any_of(workloads, times_points)) {
    keys.insert(keys.end(), {"run_s", "rows", "columns", "k", "restarts", "inertia", "iterations",
                             "mean_distance"});
  }
  keys.insert(keys.end(), {"backend", "device_name", "precision", "repeats"});
  return keys;
}

// The most that a ratio may be.
class Limit {
 public:
  Limit(const Arguments& arguments, const char* flag, const char* key)
      : flag_(flag), key_(key), most_(arguments.real(flag).value_or(INFINITY)) {
    require(most_ > 0, "--", flag, " must be above 0, not ", most_);
  }

  void check(const Json& result, Words& breaches) const {
    const double ratio = result.value(key_, 0.0);
    if (ratio <= most_) return;
    breaches.push_back(fmt::format("{}: {} is {:.4g}, over --{} {}", result.value("workload", ""),
                                   key_, ratio, flag_, most_));
  }

 private:
  const char* flag_;
  const char* key_;
  double most_;
};

Json time_training(const Workload& workload, const Context& context, const TrainerOptions& options,
                   int64_t repeats) {
  const Trainer trainer = prepare(context, *workload.recipe, options);
  if (workload.plain)
    return time_steps(trainer, prepare(context, *workload.plain, options), repeats);
  return workload.by_step ? time_steps(trainer, repeats) : time_whole_runs(trainer, repeats);
}

void bench(const Arguments& arguments) {
  reserve_output_for_results();
  const bool as_csv = arguments.has("csv");
  require(!as_csv || !arguments.has("json"), "give --csv or --json, not both");
  const TrainerOptions options = trainer_options(arguments);
  const int64_t repeats = arguments.integer("repeats", 1, 10'000).value_or(5);
  const std::array limits{Limit(arguments, "max-time-ratio", "time_ratio"),
                          Limit(arguments, "max-memory-ratio", "memory_ratio")};
  const std::vector<Workload> workloads = open_workloads(arguments);
  require(!is_profiled(arguments) || workloads.size() == 1,
          "a profile is of one workload, and these are ", workloads.size());
  Profile profile(arguments);
  profile.place_trace();
  const Words columns = csv_columns(workloads);
  const Context context = load_plugins(arguments);

  if (as_csv) print_result(fmt::format("{}", fmt::join(columns, ",")));
  Words breaches;
  for (const Workload& workload : workloads) {
    Json result = times_points(workload)
                      ? time_points(*workload.points, context, arguments, repeats)
                      : time_training(workload, context, options, repeats);
    result["workload"] = workload.name;
    profile.finish(result);
    as_csv ? print_result(csv_row(columns, result)) : print_json(result);
    for (const Limit& limit : limits) limit.check(result, breaches);
  }
  if (!breaches.empty()) fail(TENON_ERROR_FAILED, fmt::format("{}", fmt::join(breaches, "\n")));
}

}  // namespace

Command bench_command() {
  return {
      "bench",
      "WORKLOAD...",
      "Time training, private steps, k-means or neighbours",
      "Prints a JSON line for each WORKLOAD.\n\n"
      "dp-mnist, dp-cifar10, dp-imdb and dp-names time a private step on random data, beside the\n"
      "plain step of the same model. 'layers' does so for seven single layers. simclr\n"
      "times a step on random images, with its augmentation.\n\n"
      "kmeans-tiny, -once, -epoch, -wide, -large, -text and -many time 20 iterations on Gaussian\n"
      "points, and knn, knn-text and knn-space a search for neighbours. steady_s is a whole call\n"
      "on rows in the host's memory, and run_s a run with the rows already on the device.\n\n"
      "Any other recipe, such as mnist or a file of your own, is timed from initial weights to\n"
      "the last evaluation, with the data already on the device. first_s includes preparing the\n"
      "kernels; steady_s is the median of the later runs, and step_ms that of their mean step.\n\n"
      "  tenon bench mnist mnist-deep --device cuda\n"
      "  tenon bench dp-mnist layers --csv --max-time-ratio 2",
      job_flags({{"repeats", "N", "timings after the first run; 5 by default"},
                 {"csv", nullptr, "print a table with a header, in place of JSON lines"},
                 {"steps", "N", "steps in an epoch of random data"},
                 {"rows", "N", "Gaussian points, in place of the workload's number"},
                 {"max-time-ratio", "R", "fail if a private step takes over R times a plain one"},
                 {"max-memory-ratio", "R", "likewise for a step's memory"},
                 kProfileFlag,
                 kTraceFlag}),
      bench};
}

}  // namespace tenon::app
