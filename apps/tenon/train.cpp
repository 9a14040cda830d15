// The commands train and data fetch.
#include <fmt/format.h>

#include <cmath>

#include "audit.hpp"
#include "commands.hpp"
#include "console.hpp"
#include "dry_run.hpp"
#include "job.hpp"
#include "no_recipe.hpp"
#include "privacy.hpp"
#include "profile.hpp"
#include "progress.hpp"
#include "signals.hpp"
#include "understood.hpp"

namespace tenon::app {
namespace {

constexpr int kStoppedWithCheckpoint = 75;
// How often a run that can be saved looks for a signal.
constexpr double kSignalInterval = 0.2;

std::string device_of(const Json& report) {
  return text(report.value("device", ""), " (", report.value("device_name", ""), ")");
}

std::string batch_size_of(const Json& report) {
  if (!report.contains("expected_batch_size")) return format_count(report.at("batch_size"));
  const double rows = report.at("expected_batch_size");
  return (rows < 100 ? fmt::format("{:.3g}", rows) : format_count(std::llround(rows))) +
         " on average";
}

std::string samples_of(const Json& report) {
  const Json& test = report.at("test_samples");
  if (!report.at("train_samples").is_null()) {
    return text(format_count(report.at("train_samples")), " training and ", format_count(test),
                " test samples");
  }
  return text(size_of(report.at("privacy")), "; ",
              test.is_null() ? "some are held out" : format_count(test) + " test samples");
}

void print_start(const Json& report, const std::string& reason) {
  print_line(text("device  ", device_of(report), ", because ", reason));
  print_ranks(report);
  print_line(text("recipe  ", report.value("recipe", ""), ": ",
                  format_count(report.at("parameters")), " parameters, ",
                  report.value("precision", ""), ", batches of ", batch_size_of(report)));
  print_line("data    " + samples_of(report));
  print_understood(report.at("understood"));
  print_fitting(report);
  if (report.contains("privacy")) print_privacy_plan(report.at("privacy"));
  if (report.contains("resumed_from_step")) {
    print_line(text("resume  ", format_count(report.at("resumed_from_step")), " of ",
                    format_count(report.at("total_steps")), " steps are done in ",
                    report.value("run_folder", "")));
  }
}

void print_best(const Json& report) {
  if (!report.contains("best")) return;
  const Json& best = report.at("best");
  print_line(text("best    ", format_metric(best.at("metric"), best.at("value")), " after epoch ",
                  best.at("epoch").get<int64_t>(), report.contains("best_file") ? ", in " : "",
                  report.value("best_file", "")));
}

void print_result_line(const Json& report) {
  const Json& last = report.at("epochs").back();
  const bool has_test = !last.at("test_loss").is_null() || !last.at("test_accuracy").is_null() ||
                        report.contains("privacy");
  const Json& loss = last.at("train_loss");
  print_line("result  " +
             (has_test ? format_test_scores(last)
                       : "training " +
                             format_metric("loss", loss.is_number() ? loss.get<double>() : NAN)));
}

void print_embedding_scores(const Json& report) {
  std::string line;
  for (const char* name : {"knn_accuracy", "cluster_accuracy", "nmi", "ari", "cluster_spread"}) {
    if (!report.value(name, Json()).is_number()) continue;
    line += (line.empty() ? "        " : ", ") + format_metric(name, report.at(name));
  }
  if (line.empty()) return;
  const Json& protocol = report.at("embeddings");
  const Json& layer = protocol.at("layer");
  const Json restarts = protocol.at("options").value("restarts", Json());
  print_line(line);
  print_line(text("        of ",
                  layer.is_null() ? "the last weights' input" : "layer " + layer.get<std::string>(),
                  " at unit length, by ", protocol.value("clusterer", ""),
                  restarts.is_null() ? "" : text(" with ", restarts.dump(), " restarts"),
                  ", fitted on the ", protocol.value("fitted_on", ""),
                  " set and scored on the test set"));
}

void print_summary(const Json& report) {
  print_result_line(report);
  print_embedding_scores(report);
  if (report.at("status") == "stopped_early") {
    print_line(text("        stopped early, after epoch ", report.at("epochs").size()));
  }
  if (report.contains("best_file") || report.at("status") == "stopped_early") print_best(report);
  if (report.contains("privacy")) print_guarantee(report.at("privacy"));
  print_audit(report);
  print_line(fmt::format("device  {}, busy {:.0f}% of the run", device_of(report),
                         report.at("device_busy").get<double>() * 100));
  const auto phase = [&](const char* name) {
    return text(name, " ", format_seconds(report.at("seconds").at(name)));
  };
  print_line(text("time    ", phase("load"), ", ", phase("prepare"), ", ", phase("train"), ", ",
                  phase("evaluate"), report.contains("run_folder") ? ", " + phase("save") : ""));
  const Json& in_process = report.at("peak_host_bytes");
  print_line(text("memory  ",
                  in_process.is_null()
                      ? "planned "
                      : text("peak ", format_bytes(in_process), " in the process, "),
                  format_bytes(report.at("peak_device_bytes")), " of tensors on the device"));
  if (report.contains("model_file")) print_line("model   " + report.value("model_file", ""));
  if (report.contains("statement_file")) {
    print_line("        with its privacy statement, " + report.value("statement_file", ""));
  }
}

double checkpoint_seconds(const Arguments& arguments) {
  for (const char* flag : {"resume", "checkpoint-every"}) {
    require(!arguments.has(flag) || arguments.has("out"), "--", flag,
            " needs --out, the run's folder");
  }
  const std::optional<double> seconds = arguments.real("checkpoint-every");
  require(seconds.value_or(1) > 0, "--checkpoint-every must be above 0");
  return seconds.value_or(0);
}

// False if a signal stopped it.
bool run(const Trainer& trainer, bool has_folder, double between_checkpoints) {
  ProgressDisplay display;
  const auto show = [&](const tenon_progress& progress) {
    display.show(progress);
    return stop_signal() == nullptr;
  };
  try {
    trainer.run(show, has_folder ? kSignalInterval : display.interval(), between_checkpoints);
    return true;
  } catch (const Error& error) {
    if (error.status() != TENON_ERROR_STOPPED) throw;
    print_note(text(stop_signal() != nullptr ? stop_signal() : "a signal to another rank", ": ",
                    error.what(),
                    ". The checkpoint is saved; the same command with --resume goes on from it"));
    return false;
  }
}

void fetch(const Arguments& arguments) {
  const std::string& name = arguments.operands()[0];
  const std::string path = fetch_data(load_plugins(arguments), name, arguments.string("data"));
  if (arguments.has("json")) {
    print_json({{"name", name}, {"path", path}});
  } else {
    print_result(text(name, " is in ", path));
  }
}

}  // namespace

void train(const Arguments& arguments, const std::function<void(const Recipe&)>& adjust) {
  const double between_checkpoints = checkpoint_seconds(arguments);
  TrainerOptions options = trainer_options(arguments);
  options.resume = arguments.has("resume");
  const std::string& operand = arguments.operands()[0];
  const bool has_recipe = !is_data(operand, arguments);
  const Recipe recipe =
      has_recipe ? open_recipe(operand, arguments) : recipe_for_data(operand, arguments);
  adjust(recipe);
  if (!has_recipe && options.out.empty()) options.out = new_run_folder(operand);
  if (!options.out.empty()) catch_stop_signals();
  Profile profile(arguments);
  const Context context = load_plugins(arguments);
  const Trainer trainer = (has_recipe ? prepare : prepare_for_data)(context, recipe, options);
  const Json plan = Json::parse(trainer.report());
  profile.place_trace(plan);
  const std::string reason = device_reason(context, options, plan);
  print_start(plan, reason);
  if (options.dry_run) {
    print_plan(plan);
    if (arguments.has("json")) print_json(plan);
    finish(0);
  }

  const bool ended = run(trainer, !options.out.empty(), between_checkpoints);

  Json report = Json::parse(trainer.report());
  report["reason"] = reason;
  if (ended) print_summary(report);
  if (ended && !has_recipe) {
    print_line(text("recipe  ", options.out, "/recipe.toml, for you to edit and train again"));
  }
  profile.finish(report);
  if (arguments.has("json")) print_json(report);
  require_passed_audit(report);
  finish(ended ? 0 : kStoppedWithCheckpoint);
}

Command train_command() {
  return {
      "train",
      "RECIPE",
      "Train a shipped recipe, a TOML file, or a ready model on your data",
      "Trains a model, and prints its loss and accuracy on both sets after each epoch.\n"
      "RECIPE is a TOML file or a shipped name, such as mnist, cifar10 or dp-mnist.\n"
      "Give a table or a folder of images in its place, and Tenon writes the recipe.\n\n"
      "  tenon train visits.csv --label outcome\n"
      "  tenon train mnist --data sample\n"
      "  tenon train mnist --target-epsilon 3 --lr 0.003\n"
      "  tenon train cifar10 --device cuda --precision bf16 --out runs/cifar10 --resume\n"
      "  tenon train my.toml --set optimizer.type=sgd --lr 0.1 --json",
      job_flags({{"label", "COLUMN", "the column to predict; replaces data.label"},
                 {"out", "DIR", "the run's folder: recipe, weights, metrics and checkpoint"},
                 {"resume", nullptr, "go on from the checkpoint in --out, or start if it has none"},
                 {"checkpoint-every", "SECONDS", "the time between checkpoints; 300 by default"},
                 {"overwrite", nullptr, "allow --out to replace an earlier run's files"},
                 {"dry-run", nullptr,
                  "only show each layer's shape, parameters and kernels, and the memory plan"},
                 kProfileFlag,
                 kTraceFlag,
                 {"init-from", "PATH",
                  "start from a safetensors file, its shards' index, or their folder"},
                 {"init-skip", "NAME",
                  "but not for this layer, such as a new head; may be repeated", true}}),
      [](const Arguments& arguments) { train(arguments, [](const Recipe&) {}); }};
}

Command fetch_command() {
  return {
      "data fetch",
      "NAME",
      "Download and verify a data set or a pretrained model",
      "Downloads and verifies mnist, cifar10, imdb or names, for nodes that are offline later.\n"
      "A set that is already under TENON_DATA or in the user's cache is left as it is.\n"
      "TENON_MIRROR replaces the download hosts, and TENON_OFFLINE=1 forbids the network.\n"
      "OWNER/NAME is a model on the Hugging Face hub, and goes to the cache under HF_HOME.\n\n"
      "  tenon data fetch cifar10 --data /scratch/sets\n"
      "  tenon data fetch facebook/dinov2-small",
      {{"data", "DIR",
        "put the set's folder in DIR, not in the cache; then train with TENON_DATA=DIR"}},
      fetch};
}

}  // namespace tenon::app
