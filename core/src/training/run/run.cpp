// One call of tenon_trainer_run: what happens between the loop's steps, and how the run ends.
#include "base/stopwatch.hpp"
#include "privacy/audit/audit.hpp"
#include "runtime/ranks/world.hpp"
#include "training/evaluation/embeddings.hpp"
#include "training/programs/snapshot.hpp"
#include "training/run/loop.hpp"
#include "training/run/replicas.hpp"
#include "training/run/run_writer.hpp"

namespace tenon::training {
namespace {

constexpr double kDefaultCheckpointSeconds = 300;
// A private run's epochs wait for a checkpoint: this long, and longer if saving is slow.
constexpr double kLeastWaitSeconds = 1;
constexpr double kWaitInSaves = 20;

class Run final : public Listener {
 public:
  Run(tenon_trainer& trainer, const tenon_run_options& options)
      : trainer_(trainer),
        job_(trainer.task.job),
        options_(options),
        record_(trainer.latest_run),
        history_(record_.history) {
    if (options_.checkpoint_seconds <= 0) options_.checkpoint_seconds = kDefaultCheckpointSeconds;
    if (options_.progress == nullptr) options_.interval = 0;
  }

  void run() {
    runs::Checkpoint start = std::exchange(trainer_.checkpoint, {}).value_or(runs::Checkpoint{});
    record_ = {.history = std::move(start.history), .best = {}, .status = runs::kRunning};
    std::ranges::for_each(history_.epochs, [&](const runs::Epoch& epoch) { is_best(epoch); });
    told_epochs_ = history_.epochs.size();
    if (trainer_.folder) writer_.emplace(trainer_, std::move(start.best_weights));
    is_kept_ = world_.from_first(writer_.has_value());
    if (trainer_.budget) trainer_.budget->refute("");
    if (has_canaries() && !wants_another_epoch()) audit(start.states);
    if (world_.from_first(!wants_another_epoch() && writer_ && writer_->has_results(ending()))) {
      record_.status = ending();
      return;
    }
    reserve();
    try {
      if (writer_) writer_->begin();
      train(std::move(start.states));
    } catch (const Error& error) {
      record_.status = error.status() == TENON_ERROR_STOPPED    ? runs::kInterrupted
                       : error.status() == TENON_ERROR_DIVERGED ? runs::kDiverged
                                                                : runs::kFailed;
      // On a full disk this fails too, and the first error is the one to report.
      if (writer_) guard([&] { writer_->save_summary(error.what()); });
      throw;
    }
    record_.status = ending();
    if (writer_) writer_->save_summary();
  }

 private:
  // A refusal leaves the folder as it was.
  void reserve() {
    if (!trainer_.study) return;
    record_.status = runs::kFailed;
    trainer_.study->reserve(trainer_.recipe_name, trainer_.folder ? trainer_.folder->path() : "");
    record_.status = runs::kRunning;
  }

  void train(runs::NamedTexts states) {
    try {
      run_epochs(*trainer_.programs, trainer_.task, std::move(states), history_, *this);
    } catch (const Error& error) {
      // That a run diverged says something about its weights.
      if (error.status() == TENON_ERROR_DIVERGED && writer_) {
        writer_->release();
        writer_->log_epochs();
        tell_epochs();
      }
      throw;
    }
    if (has_canaries()) {
      audit(take_snapshot(*trainer_.programs, trainer_.task));
      if (trainer_.study && !record_.audit.at("passed")) trainer_.study->record_failed_audit();
    }
    if (is_kept_) save();
    record_.model_hashes = compare_models(trainer_.programs->session, trainer_.programs->plan);
    if (!is_kept_) return;
    const Stopwatch watch;
    score_final_embeddings();
    if (writer_) writer_->save_results();
    history_.save_seconds += watch.seconds();
  }

  bool has_canaries() const { return job_.privacy && job_.privacy->canaries > 0; }

  void audit(const runs::NamedTexts& states) {
    record_.audit =
        privacy::audit_run(*trainer_.task.mechanism, history_.steps_done, [&](const char* name) {
          return as_floats(states.at(trainer_.programs->plan.variables.at(name).state()));
        });
    if (record_.audit.at("passed")) return;
    trainer_.budget->refute("its audit failed: " + record_.audit.value("reason", ""));
    host->log(TENON_LOG_WARNING, "the run is NOT PRIVATE, because its audit failed");
  }

  // For the page. The last epoch may have been another process's, or have ended the run before a
  // scoring was due.
  void score_final_embeddings() const {
    const Programs& programs = *trainer_.programs;
    const bool is_stale =
        trainer_.first_step == history_.steps_done || std::ssize(history_.epochs) < job_.epochs;
    if (programs.embeddings && job_.may_share_test_metrics() && is_stale) {
      programs.embeddings->score(programs);
    }
  }

  double interval() const override {
    if (!writer_) return options_.interval;
    return std::min(options_.interval > 0 ? options_.interval : INFINITY,
                    options_.checkpoint_seconds);
  }

  bool wants_another_epoch() const override {
    const int64_t done = std::ssize(history_.epochs);
    const bool in_epoch = history_.steps_done > done * trainer_.programs->batching.steps();
    return in_epoch ||
           (done < job_.epochs && !record_.best.is_out_of_patience(job_.early_stopping));
  }

  void within_epoch() override { pause(options_.interval > 0); }

  void after_epoch() override {
    runs::Epoch& epoch = history_.epochs.back();
    if (trainer_.budget) epoch.epsilon = trainer_.budget->after(epoch.number);
    if (is_best(epoch) && writer_) writer_->keep_best();
    // Steps that a kill loses cost no epsilon, as long as nothing was released of them.
    const bool waits = is_kept_ && trainer_.budget;
    if (!waits) {
      if (writer_) writer_->log_epochs();
      tell_epochs();
    }
    if (wants_another_epoch()) pause(waits);
  }

  bool is_best(const runs::Epoch& epoch) {
    return job_.may_share_test_metrics() && record_.best.consider(epoch, job_.early_stopping);
  }

  // Saves if that is due, and stops if the caller has asked for it.
  void pause(bool tells_place) {
    if (tells_place) tell(place());
    const double waited = since_save_.seconds();
    const bool overdue = told_epochs_ < history_.epochs.size() &&
                         waited >= std::max(kLeastWaitSeconds, kWaitInSaves * last_save_seconds_);
    stopping_ = world_.any(stopping_);
    if (is_kept_ &&
        world_.from_first(stopping_ || overdue || waited >= options_.checkpoint_seconds)) {
      save();
      stopping_ = world_.any(stopping_);
      if (writer_ && !stopping_) writer_->save_summary();
      since_save_ = {};
    }
    if (!stopping_) return;
    const int64_t steps = trainer_.programs->batching.steps();
    fail(TENON_ERROR_STOPPED, "training was stopped in epoch ",
         (history_.steps_done + steps - 1) / steps, ", after ", history_.steps_done, " of ",
         steps * job_.epochs, " steps");
  }

  void save() {
    const Stopwatch watch;
    collect_sums(trainer_.programs->session, trainer_.task, trainer_.programs->plan);
    if (writer_) writer_->save();
    // No rank may report a private epoch before rank 0 has saved it.
    last_save_seconds_ = world_.from_first(watch.seconds());
    history_.save_seconds += last_save_seconds_;
    tell_epochs();
  }

  tenon_progress progress(int64_t epoch, int64_t steps_done, double seconds) const {
    auto now = sized<tenon_progress>();
    now.epoch = epoch;
    now.epochs = job_.epochs;
    now.steps_done = steps_done;
    now.total_steps = trainer_.programs->batching.steps() * job_.epochs;
    now.seconds = seconds;
    return now;
  }

  tenon_progress place() const {
    auto now = progress(std::ssize(history_.epochs) + 1, history_.steps_done, history_.seconds);
    now.epsilon = trainer_.budget ? trainer_.budget->after(now.epoch) : NAN;
    return now;
  }

  void tell_epochs() {
    while (told_epochs_ < history_.epochs.size()) {
      const runs::Epoch& epoch = history_.epochs[told_epochs_++];
      std::vector<const char*> names;
      std::vector<double> values;
      for (const runs::Metric& metric : epoch.extra) {
        names.push_back(metric.name.c_str());
        values.push_back(metric.value);
      }
      tenon_progress end = progress(epoch.number, epoch.step, epoch.seconds);
      end.epoch_end = 1;
      end.train_loss = epoch.train_loss;
      end.train_accuracy = epoch.train_accuracy;
      end.test_loss = epoch.test_loss;
      end.test_accuracy = epoch.test_accuracy;
      end.epsilon = epoch.epsilon;
      end.extra_count = names.size();
      end.extra_names = names.data();
      end.extra_values = values.data();
      tell(end);
    }
  }

  void tell(const tenon_progress& now) {
    if (options_.progress != nullptr && options_.progress(options_.user, &now) != 0) {
      stopping_ = true;
    }
  }

  std::string_view ending() const {
    return std::ssize(history_.epochs) < job_.epochs ? runs::kStoppedEarly : runs::kFinished;
  }

  tenon_trainer& trainer_;
  const recipe::Job& job_;
  tenon_run_options options_;
  RunRecord& record_;
  runs::History& history_;
  const ranks::World& world_ = ranks::world();
  std::optional<RunWriter> writer_;  // on rank 0
  bool is_kept_ = false;
  Stopwatch since_save_;
  double last_save_seconds_ = 0;
  size_t told_epochs_ = 0;
  bool stopping_ = false;
};

}  // namespace

void run(tenon_trainer& trainer, const tenon_run_options& options) {
  require(!trainer.dry_run, "a trainer that was made for a dry run cannot train");
  require(!trainer.resumes || trainer.latest_run.status.empty(),
          "a trainer that resumes runs once; make another to go on from its checkpoint");
  Run(trainer, options).run();
}

}  // namespace tenon::training
