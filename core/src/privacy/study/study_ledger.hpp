// The file in which a study's runs share one budget: see docs/study.md. It has a JSON object on
// each line, and only ever grows.
#pragma once

#include <map>

#include "base/run_files/records.hpp"
#include "base/run_files/summary.hpp"
#include "base/shared_file.hpp"
#include "privacy/study/renyi.hpp"

namespace tenon::privacy {

// The first line.
struct StudyTerms {
  std::string id;
  std::string unit;
  RenyiFilter filter;
};

// A run's latest reservation, which takes the place of its earlier ones.
struct StudyRun {
  std::string id;
  int64_t attempt = 0;
  std::string recipe{};
  std::string folder{};
  std::string date{};
  Charge charge{};
  // These follow from the lines.
  double divergence = 0;
  int64_t released_steps = 0;
  int64_t released_by = 0;  // the attempt
  bool failed_audit = false;
};

// Sixteen random hexadecimal digits.
std::string new_study_id();

class StudyLedger {
 public:
  explicit StudyLedger(std::string path) : path_(std::move(path)) {}

  // Locks the file until the result goes, and reads what was added since the last call.
  [[nodiscard]] files::SharedFile open(files::Access access);

  const std::string& path() const { return path_; }
  // None while the file is empty.
  const std::optional<StudyTerms>& terms() const { return terms_; }
  const StudyRun* find(const std::string& run) const;
  // Of all counts and all runs but one.
  double divergence_without(const std::string& run) const;
  double steps_without(const std::string& run) const;
  int64_t failed_audits() const;

  // Each of these is on the disk when it returns.
  void begin(files::SharedFile& file, const StudyTerms& terms);
  void add_count(files::SharedFile& file, int64_t scale);
  void add_run(files::SharedFile& file, const StudyRun& run);
  void add_release(files::SharedFile& file, const StudyRun& run, int64_t steps);
  void add_failed_audit(files::SharedFile& file, const StudyRun& run);

  // With that total divergence.
  runs::Json describe(const StudyTerms& terms, double total) const;
  // In the order of their first reservations.
  runs::Json describe_runs() const;

 private:
  void append(files::SharedFile& file, const runs::Json& line);
  void catch_up(const files::SharedFile& file);
  void take_terms(const runs::Record& line);
  void take_entry(const runs::Record& line);

  std::string path_;
  uint64_t offset_ = 0;  // of what has been read
  int64_t whole_lines_ = 0;
  std::string tail_;  // the last bytes before the offset, by which a replaced file shows

  std::optional<StudyTerms> terms_;
  std::vector<StudyRun> runs_;
  std::map<std::string, size_t> places_;  // in `runs_`
  int64_t counts_ = 0;
  double count_divergence_ = 0;
};

}  // namespace tenon::privacy
