#include "privacy/study/reservation.hpp"

#include <fmt/chrono.h>

#include <cmath>
#include <filesystem>

#include "runtime/ranks/world.hpp"

namespace tenon::privacy {
namespace {

// Rank 0 does the work, and all ranks fail if it does.
void on_first_rank(const std::function<void()>& work) {
  const ranks::World& world = ranks::world();
  const tenon_status status = world.from_first(world.is_first() ? guard(work) : TENON_OK);
  if (status == TENON_OK) return;
  std::string message = world.is_first() ? host->last_error() : "";
  world.broadcast(message);
  fail(status, message);
}

// The ledger's terms, which the run must agree with, or those that it would give a new ledger.
StudyTerms terms_for(const Mechanism& mechanism, const StudyLedger& ledger) {
  const recipe::PrivacySettings& settings = mechanism.settings;
  const std::string& unit = mechanism.unit;
  // Each seed holds out other rows, so a study would soon have declared them all public.
  require(!mechanism.holds_out_rows || !settings.public_test, settings.place,
          ": 'public_test' would give the held-out ", mechanism.noun(),
          "s exact scores, which no study's budget can cover. Leave it out for noisy scores, or "
          "give the public rows as 'test' under [data]");
  if (!ledger.terms()) {
    require(settings.budget.has_value(), settings.place, ": there is no ledger in ", ledger.path(),
            ". Correct the path, or give 'budget' under [privacy] to begin a study there");
    const RenyiFilter filter = RenyiFilter::best_for(*settings.budget, settings.delta);
    require(filter.capacity() > 0, settings.place,
            fmt::format(": a budget of {} is too small to allow any run at delta {}", filter.budget,
                        filter.delta));
    return {new_study_id(), unit, filter};
  }
  const StudyTerms& terms = *ledger.terms();
  const std::string study = text(settings.place, ": the study in ", ledger.path());
  require(terms.unit == unit, study, " protects each '", terms.unit, "', and this run each '", unit,
          "'. Epsilons for different units cannot be added; set the same privacy.unit");
  require(settings.budget.value_or(terms.filter.budget) == terms.filter.budget, study,
          fmt::format(" has a budget of {}, not {}. A budget is fixed when its ledger is made",
                      terms.filter.budget, settings.budget.value_or(0)));
  return terms;
}

void warn_of_weaker_study(const Mechanism& mechanism, const StudyLedger& ledger) {
  if (!ledger.terms()) return;
  const auto warn = [&](const std::string& words) {
    host->log(TENON_LOG_WARNING, text("the study in ", ledger.path(), words).c_str());
  };
  const double delta = ledger.terms()->filter.delta;
  if (mechanism.settings.delta < delta) {
    warn(fmt::format(" has delta {}, so the smaller {} holds for this run alone", delta,
                     mechanism.settings.delta));
  }
  if (ledger.failed_audits() > 0)
    warn(" has no guarantee, because one of its runs failed an audit");
}

files::SharedFile open_to_reserve(const Mechanism& mechanism, StudyLedger& ledger) {
  // Without a budget, a mistyped path makes no file.
  if (!files::exists(ledger.path())) terms_for(mechanism, StudyLedger(ledger.path()));
  return ledger.open(files::Access::kCreateOrExtend);
}

void begin_study(StudyLedger& ledger, files::SharedFile& file, const StudyTerms& terms) {
  if (ledger.terms()) return;
  ledger.begin(file, terms);
  host->log(TENON_LOG_INFO, text("began a new study in ", ledger.path()).c_str());
}

std::string lack_of_budget(const char* what, double needed, double used, const StudyTerms& terms,
                           const std::string& path) {
  const double capacity = terms.filter.capacity();
  return fmt::format(
      "the study's budget would be exceeded: {} needs {:.4g}% of the epsilon of {} in {}, and "
      "{:.4g}% is left",
      what, 100 * needed / capacity, terms.filter.budget, path,
      100 * std::max(0.0, 1 - used / capacity));
}

}  // namespace

void reserve_count(const Mechanism& mechanism, int64_t scale) {
  if (mechanism.settings.ledger.empty()) return;
  on_first_rank([&] {
    StudyLedger ledger(mechanism.settings.ledger);
    files::SharedFile file = open_to_reserve(mechanism, ledger);
    const StudyTerms terms = terms_for(mechanism, ledger);
    const double needed = divergence({.count_scale = scale}, terms.filter.order);
    const double used = ledger.divergence_without({});
    require(terms.filter.admits(used + needed, ledger.steps_without({}) + 1),
            lack_of_budget("a noisy count of the rows", needed, used, terms, ledger.path()));
    begin_study(ledger, file, terms);
    ledger.add_count(file, scale);
  });
}

Reservation::Reservation(const Mechanism& mechanism, const StudyLink& earlier)
    : mechanism_(mechanism), ledger_(mechanism.settings.ledger), earlier_(earlier) {
  on_first_rank([&] {
    if (files::exists(ledger_.path())) std::ignore = ledger_.open(files::Access::kRead);
    const bool is_same_study = ledger_.terms() && ledger_.terms()->id == earlier_.study;
    const Spent& spent = mechanism.spent;
    require(is_same_study || earlier_.study.empty() || spent.phases.empty(),
            "cannot resume: ", ledger_.path(),
            ledger_.terms() ? " is another study's ledger" : " is missing or empty",
            ". Set privacy.ledger to the one that the run began with");
    if (!is_same_study) earlier_ = {};
    const StudyTerms terms = terms_for(mechanism, ledger_);
    warn_of_weaker_study(mechanism, ledger_);
    describe(terms, plan_run(terms));
  });
}

StudyRun Reservation::plan_run(const StudyTerms& terms) const {
  StudyRun run{.id = new_study_id(), .attempt = 1};
  run.charge = {mechanism_.phases_through(mechanism_.steps_per_epoch * mechanism_.epochs),
                mechanism_.holds_out_rows && !mechanism_.settings.public_test,
                mechanism_.full_train_metrics};
  run.divergence = divergence(run.charge, terms.filter.order);
  if (earlier_.run.empty()) return run;
  const StudyRun* known = ledger_.find(earlier_.run);
  require(known != nullptr && known->attempt >= earlier_.attempt, "cannot resume: ", ledger_.path(),
          " lacks this run's reservation, so it is an older copy of the study's ledger");
  // Else another copy of the folder has gone further, and this one is a run of its own.
  if (known->released_by <= earlier_.attempt &&
      known->released_steps <= count_steps(mechanism_.spent.phases)) {
    run.id = known->id;
    run.attempt = known->attempt + 1;
  }
  return run;
}

bool Reservation::fits(const StudyTerms& terms, const StudyRun& run) const {
  // A run may always go on within its own reservation, however the sums round.
  const StudyRun* known = ledger_.find(run.id);
  if (known != nullptr && run.divergence == known->divergence) return true;
  return terms.filter.admits(
      ledger_.divergence_without(run.id) + run.divergence,
      ledger_.steps_without(run.id) + static_cast<double>(count_steps(run.charge.phases)));
}

void Reservation::refuse(const StudyTerms& terms, StudyRun run) const {
  const std::string lack = lack_of_budget(
      "this run", run.divergence, ledger_.divergence_without(run.id), terms, ledger_.path());
  const int64_t steps = count_steps(run.charge.phases) - count_steps(mechanism_.spent.phases);
  for (double noise = mechanism_.noise_multiplier; noise < 1000;) {
    const double digit = std::pow(10, std::floor(std::log10(noise)) - 1);
    noise = std::round(noise / digit + 1) * digit;
    run.charge.phases =
        followed_by(mechanism_.spent.phases, {mechanism_.sample_rate, noise, steps});
    run.divergence = divergence(run.charge, terms.filter.order);
    require(!fits(terms, run), lack,
            fmt::format(". It would fit with --noise-multiplier {:.4g}", noise));
  }
  fail(TENON_ERROR_INPUT, lack);
}

void Reservation::describe(const StudyTerms& terms, const StudyRun& run) {
  const bool is_known = ledger_.find(run.id) != nullptr;
  description_ = ledger_.describe(terms, ledger_.divergence_without(run.id) + run.divergence);
  description_["runs"] = description_.at("runs").get<int64_t>() + (is_known ? 0 : 1);
  description_["share"] = run.divergence / terms.filter.capacity();
  description_["fits"] = fits(terms, run);
}

void Reservation::reserve(const std::string& recipe, const std::string& folder) {
  on_first_rank([&] {
    files::SharedFile file = open_to_reserve(mechanism_, ledger_);
    const StudyTerms terms = terms_for(mechanism_, ledger_);
    StudyRun run = plan_run(terms);
    if (!earlier_.run.empty() && run.id != earlier_.run) {
      host->log(TENON_LOG_WARNING,
                "another copy of this run's folder has gone further, so the study counts this one "
                "as a run of its own, from step 1");
    }
    if (!fits(terms, run)) refuse(terms, run);
    run.recipe = recipe;
    if (!folder.empty()) run.folder = std::filesystem::absolute(folder).lexically_normal();
    run.date = fmt::format("{:%F}", std::chrono::system_clock::now());
    begin_study(ledger_, file, terms);
    ledger_.add_run(file, run);
    run_ = *ledger_.find(run.id);
    earlier_ = {};
    describe(terms, run_);
  });
}

files::SharedFile Reservation::open_as_holder() {
  files::SharedFile file = ledger_.open(files::Access::kExtend);
  const StudyRun* known = ledger_.find(run_.id);
  if (known == nullptr || known->attempt != run_.attempt) {
    fail(TENON_ERROR_FAILED, "the run has lost its reservation in ", ledger_.path(),
         ": that file was replaced, or a copy of the run's folder was resumed");
  }
  return file;
}

void Reservation::release(int64_t step) {
  const int64_t steps = count_steps(mechanism_.phases_through(step));
  if (steps <= run_.released_steps) return;
  files::SharedFile file = open_as_holder();
  ledger_.add_release(file, run_, steps);
  run_.released_steps = steps;
  description_["failed_audits"] = ledger_.failed_audits();
}

void Reservation::record_failed_audit() {
  if (!ranks::world().is_first()) return;
  files::SharedFile file = open_as_holder();
  ledger_.add_failed_audit(file, run_);
  description_["failed_audits"] = ledger_.failed_audits();
}

std::string Reservation::statement() const {
  const RenyiFilter& filter = ledger_.terms().value().filter;
  const std::string opening =
      text("\n## The study\n\nThis run is one of a study, whose ledger has the id ",
           ledger_.terms()->id);
  if (ledger_.failed_audits() > 0) {
    return opening + ". The study has NO GUARANTEE, because one of its runs failed an audit.\n";
  }
  return fmt::format(
      "{}. All the runs in that ledger together have epsilon = {} and delta = {}, even if later "
      "ones were chosen from the results of earlier ones. They are accounted by a Renyi filter of "
      "order {}.\n",
      opening, filter.budget, filter.delta, filter.order);
}

}  // namespace tenon::privacy
