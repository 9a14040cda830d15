#include "privacy/guarantee/ledger.hpp"

#include "base/file.hpp"
#include "base/run_files/records.hpp"

namespace tenon::privacy {
namespace {

constexpr const char* kLedgerFormat = "tenon-privacy-ledger";
constexpr uint64_t kLedgerVersion = 2;

struct Ledger {
  Spent spent;  // with the steps that are not released
  int64_t released = 0;
  StudyLink link;
};

Ledger read_ledger(const std::string& path) {
  Ledger read;
  runs::read_record_file(path, kLedgerFormat, kLedgerVersion, [&](const runs::Record& ledger) {
    const auto count_or = [&](const char* key, int64_t otherwise) {
      return ledger.contains(key) ? runs::count_of(ledger.at(key)) : otherwise;
    };
    read.spent.phases = runs::parse_phases(ledger.at("phases"));
    const int64_t steps = count_steps(read.spent.phases);
    read.released = steps - count_or("unreleased_steps", 0);
    read.spent.older_steps = count_or("older_steps", ledger.at("version") == 1 ? steps : 0);
    if (ledger.contains("study")) {
      const runs::Record& study = ledger.at("study");
      read.link = {study.at("id"), study.at("run"), runs::count_of(study.at("attempt"))};
    }
    if (!ledger.contains("count")) return;
    const runs::Record& count = ledger.at("count");
    read.spent.count = {runs::count_of(count.at("rows")),
                        runs::count_of(count.at("laplace_scale"))};
  });
  return read;
}

}  // namespace

std::string ledger_json(const Mechanism& mechanism, const std::string& reason, int64_t steps,
                        int64_t unreleased, const StudyLink& link) {
  const recipe::PrivacySettings& settings = mechanism.settings;
  const Spent& spent = mechanism.spent;
  nlohmann::ordered_json ledger{
      {"format", kLedgerFormat}, {"version", kLedgerVersion}, {"private", reason.empty()}};
  if (!reason.empty()) ledger["reason"] = reason;
  ledger["accountant"] = settings.accountant.path;
  ledger["delta"] = settings.delta;
  ledger["phases"] = runs::describe_phases(mechanism.phases_through(steps));
  if (spent.count.scale > 0) {
    ledger["count"] = {{"rows", spent.count.rows}, {"laplace_scale", spent.count.scale}};
  }
  if (spent.older_steps > 0) ledger["older_steps"] = spent.older_steps;
  if (unreleased > 0) ledger["unreleased_steps"] = unreleased;
  if (!link.study.empty()) {
    ledger["study"] = {{"id", link.study}, {"run", link.run}, {"attempt", link.attempt}};
  }
  return ledger.dump(2) + '\n';
}

Spent read_spent(const std::string& path, const Phases& saved) {
  if (!files::exists(path)) {
    require(saved.empty(), "cannot resume a private run without its ledger: ", path,
            " is missing, and only it knows what was released after the checkpoint");
    return {};
  }
  auto [spent, released, link] = read_ledger(path);
  const Phases& phases = spent.phases;
  const auto is_same = [](const PrivacyPhase& first, const PrivacyPhase& second) {
    return is_alike(first, second) && first.steps == second.steps;
  };
  require(std::ranges::equal(first_steps(phases, count_steps(saved)), saved, is_same),
          "cannot resume: ", path, " does not cover the ", count_steps(saved),
          " steps of the checkpoint, so it is an older ledger or another run's");
  spent.phases = first_steps(phases, std::max(released, count_steps(saved)));
  spent.older_steps = std::min(spent.older_steps, count_steps(spent.phases));
  return spent;
}

StudyLink read_study_link(const std::string& path) {
  return files::exists(path) ? read_ledger(path).link : StudyLink{};
}

bool has_older_steps(const std::string& path, bool has_checkpoint) {
  const Ledger ledger = read_ledger(path);
  return ledger.spent.older_steps > 0 && (has_checkpoint || ledger.released > 0);
}

}  // namespace tenon::privacy
