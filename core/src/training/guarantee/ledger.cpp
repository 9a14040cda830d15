#include "training/guarantee/ledger.hpp"

#include "files/file.hpp"
#include "runs/records.hpp"
#include "training/guarantee/budget.hpp"

namespace tenon::training {
namespace {

constexpr const char* kLedgerFormat = "tenon-privacy-ledger";
constexpr uint64_t kLedgerVersion = 1;

}  // namespace

std::string ledger_json(const Workload& work, int64_t steps, int64_t unreleased) {
  const recipe::PrivacySettings& settings = work.job.privacy.value();
  const std::string reason = why_not_private(work);
  nlohmann::ordered_json ledger{
      {"format", kLedgerFormat}, {"version", kLedgerVersion}, {"private", reason.empty()}};
  if (!reason.empty()) ledger["reason"] = reason;
  ledger["accountant"] = settings.accountant.path;
  ledger["delta"] = settings.delta;
  ledger["phases"] = runs::describe_phases(work.mechanism.value().phases_through(steps));
  if (unreleased > 0) ledger["unreleased_steps"] = unreleased;
  return ledger.dump(2) + '\n';
}

privacy::Phases read_spent(const std::string& path, const privacy::Phases& saved) {
  using privacy::count_steps;
  if (!files::exists(path)) {
    require(saved.empty(), "cannot resume a private run without its ledger: ", path,
            " is missing, and only it knows what was released after the checkpoint");
    return {};
  }
  privacy::Phases phases;
  int64_t released = 0;
  runs::read_record_file(path, kLedgerFormat, kLedgerVersion, [&](const runs::Record& ledger) {
    phases = runs::parse_phases(ledger.at("phases"));
    released = count_steps(phases);
    if (ledger.contains("unreleased_steps"))
      released -= runs::count_of(ledger.at("unreleased_steps"));
  });
  const auto is_same = [](const PrivacyPhase& first, const PrivacyPhase& second) {
    return privacy::is_alike(first, second) && first.steps == second.steps;
  };
  require(std::ranges::equal(privacy::first_steps(phases, count_steps(saved)), saved, is_same),
          "cannot resume: ", path, " does not cover the ", count_steps(saved),
          " steps of the checkpoint, so it is an older ledger or another run's");
  return privacy::first_steps(phases, std::max(released, count_steps(saved)));
}

}  // namespace tenon::training
