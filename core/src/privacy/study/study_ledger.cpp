#include "privacy/study/study_ledger.hpp"

#include <fmt/format.h>

#include <random>

#include "recipe/privacy.hpp"

namespace tenon::privacy {
namespace {

constexpr const char* kStudyFormat = "tenon-study-ledger";
constexpr uint64_t kStudyVersion = 1;
constexpr uint64_t kMostStudyBytes = uint64_t{64} << 20;
// The rest is for the runs that have begun.
constexpr uint64_t kMostBytesForNewRuns = uint64_t{48} << 20;
constexpr size_t kTailBytes = 4096;

// read_record adds the file and the line.
void expect_of_line(bool holds, const char* fault) {
  if (!holds) throw std::invalid_argument(fault);
}

}  // namespace

std::string new_study_id() {
  std::random_device random;
  return fmt::format("{:08x}{:08x}", random(), random());
}

files::SharedFile StudyLedger::open(files::Access access) {
  files::SharedFile file(path_, access);
  require(file.size() <= kMostStudyBytes, path_, " has ", file.size(),
          " bytes, and the limit of a study's ledger is ", kMostStudyBytes >> 20, " MiB");
  catch_up(file);
  return file;
}

void StudyLedger::catch_up(const files::SharedFile& file) {
  std::string bytes = file.read_from(offset_ - tail_.size());
  if (!bytes.starts_with(tail_)) {
    *this = StudyLedger(path_);
    bytes = file.read_from(0);
  }
  for (std::string_view rest = std::string_view(bytes).substr(tail_.size()); !rest.empty();) {
    const std::string_view line = rest.substr(0, std::min(rest.find('\n'), rest.size() - 1) + 1);
    if (line.find_first_not_of(" \t\r\n") != std::string_view::npos) {
      // Its writer was killed or found the disk full, and so did nothing that the line covers.
      if (terms_ && !line.ends_with('\n') && !runs::Record::accept(line)) return;
      require(terms_ || line.find(kStudyFormat) != std::string_view::npos, path_,
              " is not a study's ledger: its first line does not name the format ", kStudyFormat);
      runs::read_record(line, text(path_, ":", whole_lines_ + 1), [&](const runs::Record& record) {
        terms_ ? take_entry(record) : take_terms(record);
      });
    }
    if (line.ends_with('\n')) ++whole_lines_;
    offset_ += line.size();
    tail_ += line;
    if (tail_.size() > 2 * kTailBytes) tail_.erase(0, tail_.size() - kTailBytes);
    rest.remove_prefix(line.size());
  }
}

void StudyLedger::take_terms(const runs::Record& line) {
  runs::require_version(runs::count_of(line.at("version")), kStudyVersion, path_);
  const RenyiFilter filter{line.at("budget"), line.at("delta"), runs::count_of(line.at("order"))};
  expect_of_line(filter.budget <= recipe::kMostBudget && filter.delta > 0 && filter.delta < 1 &&
                     filter.order >= 2 && filter.order <= kHighestOrder && filter.capacity() > 0,
                 "its budget, delta or order is out of range");
  terms_ = {line.at("id"), line.at("unit"), filter};
}

void StudyLedger::take_entry(const runs::Record& line) {
  const int64_t order = terms_->filter.order;
  const std::string kind = line.at("entry");
  if (kind == "count") {
    const int64_t scale = runs::count_of(line.at("laplace_scale"));
    expect_of_line(scale > 0, "a count has no noise");
    count_divergence_ += divergence({.count_scale = scale}, order);
    ++counts_;
    return;
  }
  expect_of_line(kind == "run" || kind == "release" || kind == "failed_audit",
                 "its entry is not count, run, release or failed_audit");
  const std::string id = line.at("id");
  const int64_t attempt = runs::count_of(line.at("attempt"));
  const StudyRun* earlier = find(id);
  const int64_t attempts = earlier != nullptr ? earlier->attempt : 0;
  expect_of_line(attempt > 0 && attempt == attempts + (kind == "run" ? 1 : 0),
                 "a line before it is missing or repeated");
  StudyRun run = earlier != nullptr ? *earlier : StudyRun{id};
  if (kind == "release") {
    run.released_steps = runs::count_of(line.at("steps"));
    run.released_by = attempt;
  } else if (kind == "failed_audit") {
    run.failed_audit = true;
  } else {
    run.attempt = attempt;
    run.recipe = line.at("recipe");
    run.folder = line.at("folder");
    run.date = line.at("date");
    run.charge = {runs::parse_phases(line.at("phases")), line.at("scores_held_out"),
                  line.at("full_train_metrics")};
    run.divergence = divergence(run.charge, order);
    expect_of_line(std::isfinite(run.divergence), "a run has no noise");
  }
  expect_of_line(run.released_steps <= count_steps(run.charge.phases),
                 "a run has released more steps than it reserved");
  if (places_.try_emplace(id, runs_.size()).second) runs_.emplace_back();
  runs_[places_.at(id)] = std::move(run);
}

const StudyRun* StudyLedger::find(const std::string& run) const {
  const auto found = places_.find(run);
  return found == places_.end() ? nullptr : &runs_[found->second];
}

double StudyLedger::divergence_without(const std::string& run) const {
  double total = count_divergence_;
  for (const StudyRun& other : runs_) total += other.id == run ? 0 : other.divergence;
  return total;
}

double StudyLedger::steps_without(const std::string& run) const {
  auto total = static_cast<double>(counts_);
  for (const StudyRun& other : runs_) {
    if (other.id != run) total += static_cast<double>(count_steps(other.charge.phases));
  }
  return total;
}

int64_t StudyLedger::failed_audits() const {
  return std::ranges::count(runs_, true, &StudyRun::failed_audit);
}

void StudyLedger::append(files::SharedFile& file, const runs::Json& line) {
  const bool is_new = find(line.value("id", "")) == nullptr;
  const std::string bytes =
      text(tail_.empty() || tail_.ends_with('\n') ? "" : "\n",
           line.dump(-1, ' ', false, runs::Json::error_handler_t::replace), "\n");
  const uint64_t limit = is_new ? kMostBytesForNewRuns : kMostStudyBytes;
  require(offset_ + bytes.size() <= limit, path_, " is full: it has reached ", limit >> 20, " MiB");
  file.write_from(offset_, bytes);
  catch_up(file);
}

void StudyLedger::begin(files::SharedFile& file, const StudyTerms& terms) {
  append(file, {{"format", kStudyFormat},
                {"version", kStudyVersion},
                {"id", terms.id},
                {"unit", terms.unit},
                {"budget", terms.filter.budget},
                {"delta", terms.filter.delta},
                {"order", terms.filter.order}});
}

void StudyLedger::add_count(files::SharedFile& file, int64_t scale) {
  append(file, {{"entry", "count"}, {"laplace_scale", scale}});
}

void StudyLedger::add_run(files::SharedFile& file, const StudyRun& run) {
  append(file, {{"entry", "run"},
                {"id", run.id},
                {"attempt", run.attempt},
                {"date", run.date},
                {"recipe", run.recipe},
                {"folder", run.folder},
                {"phases", runs::describe_phases(run.charge.phases)},
                {"scores_held_out", run.charge.scores_held_out},
                {"full_train_metrics", run.charge.full_train_metrics}});
}

void StudyLedger::add_release(files::SharedFile& file, const StudyRun& run, int64_t steps) {
  append(file, {{"entry", "release"}, {"id", run.id}, {"attempt", run.attempt}, {"steps", steps}});
}

void StudyLedger::add_failed_audit(files::SharedFile& file, const StudyRun& run) {
  append(file, {{"entry", "failed_audit"}, {"id", run.id}, {"attempt", run.attempt}});
}

runs::Json StudyLedger::describe(const StudyTerms& terms, double total) const {
  const auto& [id, unit, filter] = terms;
  return {{"ledger", path_},
          {"id", id},
          {"unit", unit},
          {"budget", filter.budget},
          {"delta", filter.delta},
          {"order", filter.order},
          {"capacity", filter.capacity()},
          {"runs", runs_.size()},
          {"counts", counts_},
          {"failed_audits", failed_audits()},
          {"reserved_share", total / filter.capacity()},
          {"reserved_epsilon", filter.epsilon(total)}};
}

runs::Json StudyLedger::describe_runs() const {
  runs::Json list = runs::Json::array();
  for (const StudyRun& run : runs_) {
    list.push_back({{"id", run.id},
                    {"date", run.date},
                    {"recipe", run.recipe},
                    {"folder", run.folder},
                    {"attempts", run.attempt},
                    {"steps", count_steps(run.charge.phases)},
                    {"released_steps", run.released_steps},
                    {"failed_audit", run.failed_audit},
                    {"share", run.divergence / terms_->filter.capacity()}});
  }
  return list;
}

}  // namespace tenon::privacy
