// A run's part in a study: nothing is released that the study's ledger does not cover. With several
// ranks, rank 0 alone uses the file.
#pragma once

#include "privacy/guarantee/ledger.hpp"
#include "privacy/study/study_ledger.hpp"

namespace tenon::privacy {

// Before a noisy count is drawn, since even a refusal or a dry run shows it. It does nothing
// without a study. Every rank calls it.
void reserve_count(const Mechanism& mechanism, int64_t scale);

class Reservation {
 public:
  // The mechanism names a ledger, and outlives this. `earlier` is what a resumed run's folder has.
  // Checks the run against the study's terms, and writes nothing. Every rank calls it.
  Reservation(const Mechanism& mechanism, const StudyLink& earlier);

  // Takes the share of all the planned steps, or fails. Every call is another run, but for the
  // first of a resumed one. Every rank calls it.
  void reserve(const std::string& recipe, const std::string& folder);
  // Before anything is shown of the run's steps up to this one.
  void release(int64_t step);
  // From then on, nothing states the study's guarantee.
  void record_failed_audit();

  StudyLink link() const { return {ledger_.terms().value().id, run_.id, run_.attempt}; }
  // The study as it was with this run's reservation, or would be. Null on other ranks.
  const runs::Json& description() const { return description_; }
  // A section for the privacy statement.
  std::string statement() const;

 private:
  files::SharedFile open_as_holder();
  StudyRun plan_run(const StudyTerms& terms) const;
  bool fits(const StudyTerms& terms, const StudyRun& run) const;
  [[noreturn]] void refuse(const StudyTerms& terms, StudyRun run) const;
  void describe(const StudyTerms& terms, const StudyRun& run);

  const Mechanism& mechanism_;
  StudyLedger ledger_;
  StudyLink earlier_;
  StudyRun run_;
  runs::Json description_;
};

}  // namespace tenon::privacy
