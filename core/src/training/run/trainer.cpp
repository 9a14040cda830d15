// The trainer functions of train.h.
#include "training/run/trainer.hpp"

#include <fmt/format.h>

#include <future>

#include "base/file.hpp"
#include "base/stopwatch.hpp"
#include "data/given_tensors.hpp"
#include "privacy/guarantee/planning.hpp"
#include "privacy/guarantee/provenance.hpp"
#include "privacy/hold_out.hpp"
#include "recipe/resolved.hpp"
#include "recipe/source.hpp"
#include "registry/context.hpp"
#include "registry/loading/open_device.hpp"
#include "runtime/ranks/world.hpp"
#include "training/planning/compiler.hpp"
#include "training/run/head.hpp"
#include "training/run/loop.hpp"
#include "training/run/replicas.hpp"
#include "training/run/resume.hpp"
#include "training/run/sparse_labels.hpp"
#include "training/run/starter_choice.hpp"
#include "training/run/understood.hpp"

namespace tenon::training {
namespace {

constexpr int64_t kMostHeldTwice = int64_t{256} << 20;

bool records_its_data(const tenon_trainer& trainer) {
  return trainer.folder || ranks::world().is_joined();
}

void open_device(tenon_trainer& trainer, tenon_context* context,
                 const tenon_trainer_options& options) {
  tenon_device* device = options.open_device;
  if (device == nullptr) {
    const std::string id = or_empty(options.device);
    check(tenon_device_open(context, id.empty() ? "auto" : id.c_str(), options.threads, &device));
  }
  trainer.device = {device, {.is_lent = options.open_device != nullptr}};
  require(device->registry == &registry_of(context), "the device belongs to another context");
}

Data load(tenon_trainer& trainer, tenon_context* context, const tenon_trainer_options& options) {
  recipe::Job& job = trainer.task.job;
  const Stopwatch watch;
  Data data = gives_rows(options) ? read_tensors(options, job, {context, trainer.device.get()})
                                  : read_data(job.data, job.seed, options.threads);
  data = complete_data(std::move(data), job.data, privacy::hold_out_for(job.data), job.seed,
                       options.threads);
  trainer.load_seconds += watch.seconds();
  if (records_its_data(trainer)) trainer.data_hash = start_hash(data);
  return data;
}

// Opening a GPU takes about as long as reading and hashing a small data set, so they overlap.
void load_and_open(tenon_trainer& trainer, tenon_context* context,
                   const tenon_trainer_options& options, bool has_starter) {
  Task& task = trainer.task;
  // Tensors may lie on the device, so they wait for it.
  auto data = std::async(gives_rows(options) ? std::launch::deferred : std::launch::async,
                         [&] { return load(trainer, context, options); });
  open_device(trainer, context, options);
  task.data = data.get();
  if (name_sparse_labels(context, task, has_starter) && records_its_data(trainer)) {
    trainer.data_hash = start_hash(task.data);
  }
}

// Options that no recipe has, by which a source learns what the job will do with its rows.
void tell_source(recipe::Job& job, const tenon_recipe& given) {
  tenon_attrs* options = &job.data.source.options;
  if (job.embeddings && !job.privacy) store(options, {{"names_rows", 1}});
  const bool has_open_loss = recipe::needs_starter(given) && given.root.find("loss") == nullptr;
  if (may_scale_targets(job, has_open_loss)) store(options, {{"scales_targets", 1}});
}

// Gives the job the starter that suits its data, and gives that recipe.
tenon_recipe take_starter(tenon_trainer& trainer, const tenon_recipe& given,
                          const Registry& registry, const tenon_trainer_options& options) {
  const recipe::Starter starter = choose_starter(trainer.task);
  tenon_recipe noted = recipe::noting_defaults(with_starter(given, starter));
  recipe::Job job = recipe::resolve(noted, registry, or_empty(options.data));
  job.data = std::move(trainer.task.job.data);
  job.init_from = std::move(trainer.task.job.init_from);
  trainer.task.job = std::move(job);
  trainer.recipe_name +=
      text(given.name.empty() ? "" : ", with ", "the starter for ", starter.name);
  return noted;
}

void open_folder(tenon_trainer& trainer, const Registry& registry,
                 const tenon_trainer_options& options) {
  using Earlier = runs::RunFolder::Earlier;
  trainer.resumes = options.resume != 0;
  require(!trainer.resumes || options.overwrite == 0, "give --resume or --overwrite, not both");
  require(!trainer.resumes || !or_empty(options.out).empty(), "--resume needs --out");
  if (or_empty(options.out).empty()) return;
  const Earlier unresumed = options.overwrite != 0 ? Earlier::kOverwrite : Earlier::kRefuse;
  trainer.folder.emplace(options.out, trainer.resumes ? Earlier::kResume : unresumed, registry);
}

void require_start_outside(const runs::RunFolder& folder, const std::string& start) {
  for (const char* name : {runs::kModelFile, runs::kBestFile, runs::kFrozenFile}) {
    require(!files::is_same(start, folder.file(name)), start,
            " is a model in --out, which the run replaces; give another folder to --out");
  }
}

void plan_privacy(tenon_trainer& trainer, const tenon_recipe& recipe, privacy::Spent spent,
                  const Start& start) {
  Task& task = trainer.task;
  if (task.job.data.is_private) privacy::require_public_settings(recipe, task.job, task.data);
  if (start.weights && !start.has_only_constants) {
    privacy::require_public_weights(*start.weights, task.job);
  }
  task.mechanism = privacy::plan_mechanism(task.job, task.data, std::move(spent));
  const recipe::PrivacySettings& settings = task.mechanism->settings;
  if (records_its_data(trainer)) {
    recipe::override_setting(trainer.recipe, "privacy.delta", fmt::format("{}", settings.delta));
  }
  require(!task.data.test.is_empty || task.is_secret(task.data.test), task.job.data.place,
          ": no row was held out for testing; raise 'test_fraction'");
  if (task.job.embeddings && task.is_secret(task.data.test)) {
    const std::string warning =
        text(task.job.embeddings->place, ": [embeddings] is left out, since no noise would cover ",
             "its scores of held-out rows; give a separate test set");
    host->log(TENON_LOG_WARNING, warning.c_str());
    task.job.embeddings.reset();
  }
  redact_history(trainer);
  trainer.budget = std::make_unique<privacy::Budget>(*task.mechanism);
  if (settings.ledger.empty()) return;
  trainer.study = std::make_unique<privacy::Reservation>(
      *task.mechanism, trainer.resumes
                           ? privacy::read_study_link(trainer.folder->file(runs::kLedgerFile))
                           : privacy::StudyLink{});
}

std::unique_ptr<tenon_trainer> create(tenon_context* context, const tenon_recipe& recipe,
                                      const tenon_trainer_options& options) {
  const Stopwatch watch;
  auto trainer = std::make_unique<tenon_trainer>();
  trainer->recipe_name = recipe.name;
  const bool has_tensors = gives_rows(options);
  require(has_tensors || (options.targets == nullptr && options.test_inputs == nullptr &&
                          options.test_targets == nullptr && options.test_texts == nullptr),
          "targets or a test set were given as tensors, but no inputs");
  require(!has_tensors || or_empty(options.data).empty(),
          "give the data's files or tensors, not both");
  const tenon_recipe given =
      has_tensors ? recipe::for_tensors(recipe, options.texts != nullptr, options.labels != nullptr)
                  : recipe;
  // Any starter will do until the data is known.
  const bool has_starter = recipe::needs_starter(given);
  tenon_recipe noted =
      recipe::noting_defaults(has_starter ? with_starter(given, recipe::Starter()) : given);
  recipe::Job& job = trainer->task.job;
  job = recipe::resolve(noted, registry_of(context), or_empty(options.data));
  if (!or_empty(options.init_from).empty()) job.init_from = options.init_from;
  require(!job.init_from.empty() || job.init_skip.empty(), "--init-skip needs --init-from");
  require(job.init_from.empty() || !job.pretrained,
          "give --init-from or 'pretrained', not both. To go on from a fine-tuned run, export it "
          "with --format transformers, and name that folder as 'pretrained'");
  job.init_from = model::WeightStore::path_in(job.init_from);
  Start start;
  if (job.pretrained) start.weights.emplace(job.pretrained->weights);
  if (!job.init_from.empty() && options.resume == 0) start.weights.emplace(job.init_from);
  trainer->dry_run = options.dry_run != 0;
  if (!trainer->dry_run && ranks::world().is_first())
    open_folder(*trainer, registry_of(context), options);
  if (trainer->folder) require_start_outside(*trainer->folder, job.init_from);
  // A run that 1.0 began keeps its reading of the rows, and its split.
  if (job.privacy &&
      ranks::world().from_first(trainer->resumes && has_older_steps(*trainer->folder))) {
    job.data.is_private = false;
  }
  resume_reading(*trainer);
  tell_source(job, given);

  load_and_open(*trainer, context, options, has_starter);
  if (has_starter) noted = take_starter(*trainer, given, registry_of(context), options);
  settle_ignored_labels(job, trainer->task.data);
  standardize_targets(trainer->task.data, job);
  fit_head(job, trainer->task.data);
  if (records_its_data(*trainer)) {
    // While it is hashed, the host's copy cannot make way for the device's.
    if (trainer->task.data.train.bytes() > kMostHeldTwice) trainer->data_hash.wait();
    trainer->recipe = recipe::resolved(noted.root, job, trainer->task.data.settled);
  }
  require_same_recipe(*trainer);
  privacy::Spent spent = trainer->resumes ? find_checkpoint(*trainer) : privacy::Spent{};
  share_checkpoint(*trainer, spent);
  // The run's folder has all the weights of --init-from, so that file may be gone by then.
  if (trainer->checkpoint && !job.pretrained) {
    start = {std::exchange(trainer->constants, {}), true};
  } else if (!job.init_from.empty() && !start.weights) {
    start.weights.emplace(job.init_from);
  }
  if (trainer->folder && start.weights && !start.has_only_constants) {
    for (const auto& shard : start.weights->files()) {
      require_start_outside(*trainer->folder, shard.path());
    }
  }
  if (job.privacy) plan_privacy(*trainer, recipe, std::move(spent), start);
  trainer->understood = describe_understood(trainer->task);
  const Target target{context,
                      trainer->device.get(),
                      {.size = sizeof(tenon_session_options),
                       .precision = trainer->task.job.precision,
                       .no_replay = options.no_replay,
                       .max_memory = options.max_memory,
                       .deterministic = job.deterministic ? 1 : 0,
                       .data_independent = job.privacy ? 1 : 0},
                      trainer->dry_run,
                      !or_empty(options.out).empty() && ranks::world().is_first()};
  trainer->programs = prepare_programs(target, trainer->task, std::move(start));
  if (job.pretrained && records_its_data(*trainer) && !trainer->dry_run) {
    trainer->base_hash = model::base_hash(*job.pretrained, constants_of(*trainer));
  }
  check_watched_metric(*trainer->programs, trainer->task);
  require_same_data(*trainer);
  if (trainer->folder) check_checkpoint(*trainer);
  trainer->prepare_seconds = watch.seconds() - trainer->load_seconds;
  return trainer;
}

template <class Options>
Options options_or_zeros(const Options* options) {
  return options != nullptr ? copy_sized(options, "the options") : sized<Options>();
}

}  // namespace
}  // namespace tenon::training

using tenon::guard;
using tenon::non_null;
using tenon::training::options_or_zeros;

tenon_status tenon_trainer_create(tenon_context* context, const tenon_recipe* recipe,
                                  const tenon_trainer_options* options, tenon_trainer** trainer) {
  return guard([&] {
    tenon_trainer*& result = non_null(trainer, "the place for the trainer");
    result = tenon::training::create(&non_null(context, "the context"),
                                     non_null(recipe, "the recipe"), options_or_zeros(options))
                 .release();
  });
}

void tenon_trainer_destroy(tenon_trainer* trainer) { delete trainer; }

tenon_status tenon_trainer_run(tenon_trainer* trainer, const tenon_run_options* options) {
  return guard(
      [&] { tenon::training::run(non_null(trainer, "the trainer"), options_or_zeros(options)); });
}

tenon_status tenon_trainer_report(tenon_trainer* trainer, const char** json) {
  return guard([&] {
    std::string& report = non_null(trainer, "the trainer").report;
    report = tenon::training::report_json(*trainer);
    non_null(json, "the place for the report") = report.c_str();
  });
}
