#include "job.hpp"

#include <fmt/format.h>

#include <cstdlib>

#include "commands.hpp"
#include "console.hpp"

namespace tenon::app {
namespace {

Trainer create_trainer(const Context& context, const Recipe& recipe,
                       const TrainerOptions& options) {
  try {
    return {context, recipe, options};
  } catch (const Error& error) {
    fail_with_advice(context, options, error);
  }
}

bool fell_back_to_cpu(const TrainerOptions& options, const Json& report) {
  return lower_case(options.device) == "auto" && report.at("backend") == "cpu";
}

void set_privacy(const Recipe& recipe, const Arguments& arguments) {
  const auto set = [&](std::string flag, const std::string& value) {
    require(!arguments.has("no-privacy"), "--no-privacy contradicts --", flag);
    std::ranges::replace(flag, '-', '_');
    recipe.set("privacy." + flag, value);
    recipe.set("privacy.enabled", "true");
  };
  for (const char* flag : {"noise-multiplier", "target-epsilon", "max-grad-norm", "delta"}) {
    if (const auto number = arguments.real(flag)) set(flag, fmt::format("{}", *number));
  }
  if (arguments.has("no-privacy")) {
    recipe.set("privacy.enabled", "false");
  } else if (arguments.has("insecure-seed")) {
    set("insecure-seed", "true");
  }
}

}  // namespace

std::vector<Flag> job_flags(std::initializer_list<Flag> own) {
  std::vector<Flag> flags = {
      {"device", "DEVICE",
       "auto (the default), cpu, cuda or cuda:N; a named device never falls back to another"},
      {"data", "PATH", "the data's file or folder, or 'sample' for 5,000 bundled digits"}};
  flags.insert(flags.end(), own);
  flags.insert(flags.end(), kDialectFlags.begin(), kDialectFlags.end());
  flags.insert(
      flags.end(),
      {{"epochs", "N", "replaces the recipe's train.epochs"},
       {"batch-size", "N", "replaces train.batch_size"},
       {"lr", "RATE", "replaces optimizer.lr"},
       {"seed", "N", "replaces train.seed"},
       {"precision", "NAME", "fp32, tf32 or bf16; replaces train.precision"},
       {"noise-multiplier", "S", "train privately, with noise of S times the clipping norm"},
       {"target-epsilon", "E", "train privately, with the least noise that spends at most E"},
       {"max-grad-norm", "C", "the clipping norm; replaces privacy.max_grad_norm"},
       {"delta", "D", "replaces privacy.delta"},
       {"no-privacy", nullptr, "train a private recipe's model plainly"},
       {"insecure-seed", nullptr, "for tests: the seed fixes the noise, so the run is NOT private"},
       {"set", "TABLE.KEY=VALUE", "replaces any key of the recipe; may be repeated", true},
       {"threads", "N", "CPU threads; by default, as many as this process is allowed"},
       {"max-memory", "SIZE", "the most device memory to plan for, such as 512M or 2GiB"},
       {"deterministic", nullptr,
        "tune nothing by timing, so that every process gives the same bits"},
       {"no-replay", nullptr, "enqueue every kernel in every step, for debugging"}});
  return flags;
}

TrainerOptions trainer_options(const Arguments& arguments) {
  return {.device = arguments.string("device", "auto"),
          .data = arguments.string("data"),
          .init_from = arguments.string("init-from"),
          .out = arguments.string("out"),
          .max_memory = arguments.bytes("max-memory").value_or(0),
          .threads = static_cast<int32_t>(arguments.integer("threads", 1, 4096).value_or(0)),
          .no_replay = arguments.has("no-replay"),
          .overwrite = arguments.has("overwrite"),
          .dry_run = arguments.has("dry-run")};
}

Recipe open_recipe(const std::string& name, const Arguments& arguments) {
  Recipe recipe(name);
  apply_flags(recipe, arguments);
  return recipe;
}

std::string toml_text(const std::string& words) {
  return Json(words).dump(-1, ' ', false, Json::error_handler_t::replace);
}

void apply_flags(const Recipe& recipe, const Arguments& arguments) {
  if (arguments.has("label")) recipe.set("data.label", toml_text(arguments.string("label")));
  for (const Flag& flag : kDialectFlags) {
    if (!arguments.has(flag.name)) continue;
    recipe.set(text("data.", flag.name), toml_text(arguments.string(flag.name)));
  }
  for (const std::string& setting : arguments.all("set")) {
    const size_t equals = setting.find('=');
    require(equals != std::string::npos, "--set takes TABLE.KEY=VALUE, not '", setting, "'");
    recipe.set(setting.substr(0, equals), setting.substr(equals + 1));
  }
  const auto set = [&](const char* key, const auto& number) {
    if (number) recipe.set(key, fmt::format("{}", *number));
  };
  set("train.epochs", arguments.integer("epochs", 1, INT64_MAX));
  set("train.batch_size", arguments.integer("batch-size", 1, INT64_MAX));
  set("train.seed", arguments.integer("seed", 0, INT64_MAX));
  set("optimizer.lr", arguments.real("lr"));
  if (arguments.has("deterministic")) recipe.set("train.deterministic", "true");
  if (arguments.has("precision")) {
    recipe.set("train.precision", lower_case(arguments.string("precision")));
  }
  if (arguments.has("init-skip")) {
    recipe.set("model.init_skip", Json(arguments.all("init-skip")).dump());
  }
  set_privacy(recipe, arguments);
}

// The core cannot tell that a GPU backend is missing, since it expects none.
std::string device_reason(const Context& context, const TrainerOptions& options,
                          const Json& report) {
  std::string reason = report.at("reason");
  if (fell_back_to_cpu(options, report)) {
    const std::string advice = missing_backend_advice(context, "cuda");
    if (!advice.empty()) reason += "; cuda is unavailable: " + advice;
  }
  return reason;
}

void fail_with_advice(const Context& context, const TrainerOptions& options, const Error& error) {
  if (error.status() != TENON_ERROR_UNAVAILABLE) fail(error.status(), error.what());
  const std::string asked = lower_case(options.device.substr(0, options.device.find(':')));
  require(asked == "auto" || is_known_backend(context, asked), "unknown device '", options.device,
          "': give cuda for an NVIDIA GPU, cpu or auto. 'tenon devices' shows what works here");
  const std::string advice = missing_backend_advice(context, asked == "auto" ? "cpu" : asked);
  fail(error.status(), error.what(), "\n",
       advice.empty() ? "'tenon devices' shows what works here" : advice);
}

void require_allocated_gpu(const Context& context, const TrainerOptions& options,
                           const Json& report) {
  if (!fell_back_to_cpu(options, report)) return;
  for (const char* variable : {"SLURM_STEP_GPUS", "SLURM_JOB_GPUS"}) {
    const char* allocated = std::getenv(variable);
    if (allocated == nullptr || *allocated == '\0') continue;
    fail(TENON_ERROR_UNAVAILABLE, "this job was allocated a GPU (", variable, "=", allocated,
         "), but would run on the CPU, because ", device_reason(context, options, report),
         "\nGive --device cpu to run there all the same");
  }
}

Trainer prepare(const Context& context, const Recipe& recipe, const TrainerOptions& options) {
  Trainer trainer = create_trainer(context, recipe, options);
  require_allocated_gpu(context, options, Json::parse(trainer.report()));
  return trainer;
}

void print_ranks(const Json& report) {
  if (!report.contains("ranks")) return;
  const Json& ranks = report.at("ranks");
  print_line(text("ranks   ", ranks.size(), ", over ", report.value("collectives", "")));
  for (const Json& rank : ranks) {
    const int64_t threads = rank.value("threads", 0);
    print_line(
        fmt::format("{:>6}  {} on {}{}, {:.3g}% of the rows", rank.value("rank", 0),
                    rank.value("device", ""), rank.value("host", ""),
                    threads > 0 ? text(", ", threads, threads == 1 ? " thread" : " threads") : "",
                    rank.value("share", 0.0) * 100));
  }
}

// Paths need not be UTF-8.
void print_json(const Json& result) {
  print_result(result.dump(-1, ' ', false, Json::error_handler_t::replace));
}

}  // namespace tenon::app
