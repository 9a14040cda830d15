#include "training/run/resume.hpp"

#include <array>

#include "privacy/guarantee/ledger.hpp"
#include "recipe/reading.hpp"
#include "recipe/resolved.hpp"
#include "runtime/ranks/world.hpp"
#include "training/programs/snapshot.hpp"

namespace tenon::training {
namespace {

// Files may move, since hashes stand for them.
constexpr std::array kMayChange{"data.from_rows",
                                "data.path",
                                "data.test",
                                "early_stopping.patience",
                                "model.pretrained",
                                "model.revision",
                                "optimizer.lr",
                                "privacy.accountant",
                                "privacy.budget",
                                "privacy.delta",
                                "privacy.gradients",
                                "privacy.max_grad_norm",
                                "privacy.micro_batch",
                                "privacy.multiplicity",
                                "privacy.noise_multiplier",
                                "privacy.public_statistics",
                                "privacy.public_weights",
                                "privacy.rows_per_unit",
                                "privacy.target_epsilon",
                                "train.deterministic",
                                "train.epochs",
                                "train.precision"};

std::string shown(const runs::NamedTexts& settings, const std::string& key) {
  constexpr size_t kMostLetters = 60;
  const auto found = settings.find(key);
  if (found == settings.end()) return "absent";
  const std::string& value = found->second;
  return value.size() <= kMostLetters ? value
                                      : value.substr(0, value.rfind(' ', kMostLetters)) + "...";
}

std::string changed_settings(const runs::NamedTexts& before, const runs::NamedTexts& now) {
  constexpr int64_t kShown = 8;
  runs::NamedTexts all = before;
  all.insert(now.begin(), now.end());
  std::string lines;
  int64_t count = 0;
  for (const auto& [key, value] : all) {
    // Only the privacy statement still depends on initial weights, and only on there being some.
    // A study's ledger may move, since its id stands for it.
    const bool same = before.contains(key) && now.contains(key) &&
                      (now.at(key) == value || key == "model.init_from" || key == "privacy.ledger");
    if (same || std::ranges::count(kMayChange, key) > 0 || ++count > kShown) continue;
    lines += text("\n  ", key, " was ", shown(before, key), " and is now ", shown(now, key));
  }
  return count > kShown ? text(lines, "\n  and ", count - kShown, " more") : lines;
}

// `data_hash` is empty where it is not known.
void require_same_job(runs::NamedTexts before, const std::string& data_hash,
                      const tenon_trainer& trainer) {
  runs::NamedTexts now = recipe::flatten(trainer.recipe);
  // A run that 1.0 began keeps its rate, whatever its size is said to be.
  if (!trainer.task.job.data.is_private) {
    for (runs::NamedTexts* settings : {&before, &now}) settings->erase("privacy.rows");
  }
  // Tenon 1.0 stored no reading.
  const std::string reading = text("data.", recipe::kReading);
  if (now.contains(reading)) before.try_emplace(reading, text(recipe::kFirstReading));
  std::string changes = changed_settings(before, now);
  if (!data_hash.empty() && data_hash != trainer.data_hash.get()) {
    changes += text("\n  the data has changed: its rows, from ",
                    trainer.task.data.train.inputs.origin, ", are not those that were trained on");
  }
  require(changes.empty(), "cannot resume the run in ", trainer.folder->path(), ":", changes,
          "\nUndo that, choose another folder, or start again with --overwrite");
}

model::WeightStore open_constants(const runs::RunFolder& folder, const std::string& hash) {
  const std::string path = folder.file(runs::kFrozenFile);
  require(files::exists(path), "cannot resume: ", path, " is missing, and the checkpoint has no ",
          "other copy of the frozen weights");
  model::WeightStore store(path);
  std::vector<files::Tensor> tensors;
  for (const auto& [name, shard] : store.names()) tensors.push_back(store.at(name));
  require(model::hash_tensors(tensors) == hash, "cannot resume: ", path,
          " does not hold the frozen weights that the checkpoint was trained with");
  return store;
}

}  // namespace

bool has_older_steps(const runs::RunFolder& folder) {
  return folder.has(runs::kLedgerFile) &&
         privacy::has_older_steps(folder.file(runs::kLedgerFile),
                                  folder.has(runs::kCheckpointFile));
}

void resume_reading(tenon_trainer& trainer) {
  recipe::DataSettings& data = trainer.task.job.data;
  const AttrsView options(&data.source.options);
  if (!options.has(recipe::kReading)) return;
  const auto& folder = trainer.folder;
  if (trainer.resumes && (folder->has(runs::kCheckpointFile) || folder->has(runs::kLedgerFile))) {
    // If that file is damaged, the checkpoint still refuses another reading.
    guard([&] { recipe::keep_reading(recipe::parse_file(folder->file(runs::kRecipeFile)), data); });
  }
  store(&data.source.options,
        {{recipe::kReading, ranks::world().from_first(options.integer(recipe::kReading))}});
}

void redact_history(tenon_trainer& trainer) {
  const Task& task = trainer.task;
  if (!trainer.checkpoint) return;
  runs::History& history = trainer.checkpoint->history;
  if (!task.mechanism.value().continues_exactly()) history.unspent_steps = 0;
  for (runs::Epoch& epoch : history.epochs) {
    if (epoch.step > task.mechanism->spent.older_steps) break;
    if (task.is_secret(task.data.train)) epoch.train_loss = epoch.train_accuracy = NAN;
    if (!task.is_secret(task.data.test)) continue;
    epoch.test_loss = epoch.test_accuracy = NAN;
    for (runs::Metric& metric : epoch.extra) metric.value = NAN;
  }
}

privacy::Spent find_checkpoint(tenon_trainer& trainer) {
  const runs::RunFolder& folder = trainer.folder.value();
  privacy::Spent spent;
  if (folder.has(runs::kCheckpointFile)) {
    const runs::Checkpoint& checkpoint =
        trainer.checkpoint.emplace(runs::read_checkpoint(folder.file(runs::kCheckpointFile)));
    require_same_job(checkpoint.settings, checkpoint.data_hash, trainer);
    if (!checkpoint.frozen_hash.empty() && !trainer.task.job.pretrained) {
      trainer.constants = open_constants(folder, checkpoint.frozen_hash);
    }
    spent = {checkpoint.ledger, checkpoint.history.steps_done};
    trainer.first_step = spent.steps_done;
  }
  if (!trainer.task.job.privacy) return {};
  require(privacy::count_steps(spent.phases) >= spent.steps_done, "cannot resume: the ledger in ",
          folder.file(runs::kCheckpointFile), " does not cover its ", spent.steps_done, " steps");
  spent = privacy::read_spent(folder.file(runs::kLedgerFile), spent.phases);
  spent.steps_done = trainer.first_step;
  // What the ledger has spent was drawn under the folder's recipe, with its seed and its split.
  if (!trainer.checkpoint && (!spent.phases.empty() || spent.count.scale > 0)) {
    require_same_job(recipe::flatten(recipe::parse_file(folder.file(runs::kRecipeFile))), {},
                     trainer);
  }
  return spent;
}

void check_checkpoint(const tenon_trainer& trainer) {
  if (!trainer.checkpoint) return;
  const std::string name = trainer.folder->file(runs::kCheckpointFile);
  const runs::History& history = trainer.checkpoint->history;
  if (const auto& base = trainer.task.job.pretrained) {
    require(trainer.checkpoint->frozen_hash == trainer.base_hash, "cannot resume the run in ",
            trainer.folder->path(), ": its pretrained model has changed. The files in ",
            base->folder,
            " are not those that it began with; restore them, or give the 'revision' of the run's ",
            runs::kRecipeFile);
  }
  const int64_t steps = trainer.programs->batching.steps();
  require(history.steps_done > 0 && history.steps_done / steps == std::ssize(history.epochs), name,
          " is damaged: ", history.steps_done, " steps do not end in epoch ",
          history.epochs.size() + 1);
  require(history.steps_done <= steps * trainer.task.job.epochs, "cannot resume: train.epochs is ",
          trainer.task.job.epochs, ", but the run in ", trainer.folder->path(),
          " has reached epoch ", (history.steps_done + steps - 1) / steps);
  check_snapshot(trainer.checkpoint->states, trainer.task, trainer.programs->plan, name);
}

}  // namespace tenon::training
