// The function of study.h.
#include <filesystem>
#include <numeric>
#include <set>

#include "base/abi.hpp"
#include "base/run_files/layout.hpp"
#include "base/run_files/status.hpp"
#include "privacy/study/study_ledger.hpp"
#include "tenon/study.h"
#include "training/comparison/stored_run.hpp"

namespace tenon::training {
namespace {

namespace fs = std::filesystem;
using runs::Json;
using StoredRuns = std::vector<StoredRun>;

void warn_of(const std::string& message) { host->log(TENON_LOG_WARNING, message.c_str()); }

// A job that is just starting has its summary first.
bool holds_run(const fs::path& folder) {
  return files::exists(folder / runs::kSummaryFile) && files::exists(folder / runs::kRecipeFile);
}

// The folder itself, or those in it.
std::vector<std::string> run_folders(const fs::path& folder) {
  if (holds_run(folder)) return {folder.has_filename() ? folder : folder.parent_path()};
  // Such as the folder of a job that was refused.
  const auto leave_out = [](const std::string& path) {
    warn_of(text(path, " is left out: it lacks ", runs::kSummaryFile, " or ", runs::kRecipeFile));
  };
  std::vector<std::string> found;
  for (const std::string& name : files::list_folder(folder)) {
    const fs::path inner = folder / name;
    if (holds_run(inner)) {
      found.push_back(inner);
    } else if (files::exists(inner / runs::kLockFile)) {
      leave_out(inner);
    }
  }
  std::ranges::sort(found);
  if (found.empty()) leave_out(folder);
  return found;
}

// Where the seed does not explain what differs, someone has edited it or changed the rows.
void show_settled_if_it_differs(StoredRuns& all) {
  std::map<std::pair<int64_t, std::map<std::string, std::string>>, const StoredRun*> first;
  const bool differs = std::ranges::any_of(all, [&](const StoredRun& run) {
    return first.try_emplace({run.seed, run.settings}, &run).first->second->settled != run.settled;
  });
  if (!differs) return;
  for (StoredRun& run : all) {
    for (const auto& [key, value] : run.settled) run.settings[key] = value;
  }
}

// A plain run has no setting of privacy to differ in.
bool applies_to(const std::string& key, const StoredRun& run) {
  return !key.starts_with("privacy.") || key == "privacy.enabled" ||
         run.settings.at("privacy.enabled") == "true";
}

Json setting_of(const StoredRun& run, const std::string& key) {
  const auto found = run.settings.find(key);
  return found == run.settings.end() ? Json() : Json(found->second);
}

std::vector<std::string> differing_keys(const StoredRuns& all) {
  std::set<std::string> keys;
  for (const StoredRun& run : all) {
    for (const auto& [key, value] : run.settings) keys.insert(key);
  }
  std::vector<std::string> differing;
  for (const std::string& key : keys) {
    std::set<Json> values;
    for (const StoredRun& run : all) {
      if (applies_to(key, run)) values.insert(setting_of(run, key));
    }
    if (values.size() > 1) differing.push_back(key);
  }
  return differing;
}

Json spread_of(const std::vector<double>& values) {
  const auto count = static_cast<double>(values.size());
  const double mean = std::accumulate(values.begin(), values.end(), 0.0) / count;
  double squares = 0;
  for (const double value : values) squares += (value - mean) * (value - mean);
  return {{"mean", mean},
          {"std", values.size() > 1 ? Json(std::sqrt(squares / (count - 1))) : Json()},
          {"runs", values.size()}};
}

Json describe_group(const std::vector<const StoredRun*>& members,
                    const std::vector<std::string>& differing) {
  const StoredRun& first = *members.front();
  Json group{{"runs", Json::array()},
             {"seeds", Json::array()},
             {"complete", runs::is_complete(first.status)},
             {"settings", Json::object()},
             {"metrics", Json::object()}};
  for (const std::string& key : differing) group["settings"][key] = setting_of(first, key);
  std::map<std::string, std::vector<double>> values;
  double epsilon = NAN;
  for (const StoredRun* run : members) {
    group["runs"].push_back(run->folder);
    group["seeds"].push_back(run->seed);
    epsilon = std::fmax(epsilon, run->epsilon);
    for (const auto& [name, value] : run->metrics.items()) {
      if (!name.ends_with("_deviation")) values[name].push_back(value);
    }
  }
  for (const auto& [name, found] : values) group["metrics"][name] = spread_of(found);
  group["epsilon"] = epsilon;  // NaN becomes null
  return group;
}

// Complete runs that differ only in their seeds, in the order of each group's first.
Json describe_groups(const StoredRuns& all, const std::vector<std::string>& differing) {
  std::map<std::map<std::string, std::string>, size_t> places;
  std::vector<std::vector<const StoredRun*>> members;
  for (const StoredRun& run : all) {
    const size_t place = runs::is_complete(run.status)
                             ? places.try_emplace(run.settings, members.size()).first->second
                             : members.size();
    if (place == members.size()) members.emplace_back();
    members[place].push_back(&run);
  }
  Json groups = Json::array();
  for (const auto& group : members) groups.push_back(describe_group(group, differing));
  return groups;
}

Json describe_total(const StoredRuns& all) {
  const auto none = [](const std::string& reason) {
    return Json{{"epsilon", nullptr}, {"reason", reason}};
  };
  if (all.empty()) return none("no run was given");
  std::vector<privacy::Charge> charges;
  double delta = 1;
  for (const StoredRun& run : all) {
    if (!run.why_no_total.empty()) return none(run.why_no_total);
    if (run.unit != all[0].unit) {
      return none(text("the units differ: ", all[0].folder, " protects each '", all[0].unit,
                       "', and ", run.folder, " each '", run.unit, "'"));
    }
    if (run.public_rows != all[0].public_rows) {
      return none(text(all[0].folder, " and ", run.folder,
                       " differ in which held-out rows they declare public"));
    }
    charges.push_back(run.charge);
    delta = std::min(delta, run.delta);
  }
  const double epsilon =
      all.size() == 1 ? all[0].epsilon : privacy::planned_epsilon(charges, delta);
  if (!std::isfinite(epsilon)) return none("the noise is too weak to prove any epsilon");
  return {{"epsilon", epsilon}, {"delta", delta}, {"unit", all[0].unit}};
}

Json describe_study(const std::string& path) {
  privacy::StudyLedger ledger(path);
  std::ignore = ledger.open(files::Access::kRead);
  require(ledger.terms().has_value(), path, " is empty, and so is no study's ledger");
  Json study = ledger.describe(*ledger.terms(), ledger.divergence_without({}));
  study["entries"] = ledger.describe_runs();
  return study;
}

// Those of the given ledgers, and then those that the runs name.
Json describe_studies(const std::vector<std::string>& ledgers, const StoredRuns& all) {
  Json studies = Json::array();
  std::set<Json> ids;
  for (const std::string& path : ledgers) {
    Json study = describe_study(path);
    if (ids.insert(study.at("id")).second) studies.push_back(std::move(study));
  }
  for (const StoredRun& run : all) {
    if (run.study.is_null() || !ids.insert(run.study.at("id")).second) continue;
    const std::string path = run.study.at("ledger");
    const tenon_status status = guard([&] {
      Json study = describe_study(path);
      require(study.at("id") == run.study.at("id"), path, " is now another study's");
      studies.push_back(std::move(study));
    });
    if (status == TENON_OK) continue;
    warn_of(text("the study of ", run.folder, " is left out: ", host->last_error(),
                 ". If its ledger has moved, give that beside the runs"));
  }
  return studies;
}

Json describe_stored(const StoredRun& run) {
  return {{"folder", run.folder},
          {"status", run.status},
          {"epochs_done", run.epochs_done},
          {"seed", run.seed},
          {"epsilon", run.epsilon},
          {"delta", run.delta},
          {"unit", run.unit.empty() ? Json() : Json(run.unit)},
          {"study", run.study.is_null() ? Json() : run.study.at("id")},
          {"metrics", run.metrics}};
}

Json compare_runs(const std::vector<std::string>& paths) {
  StoredRuns all;
  std::vector<std::string> ledgers;
  std::set<fs::path> seen;
  for (const std::string& path : paths) {
    require(files::exists(path), "there is no file or folder '", path, "'");
    if (!fs::is_directory(path)) {
      ledgers.push_back(path);
      continue;
    }
    for (const std::string& folder : run_folders(path)) {
      if (seen.insert(fs::canonical(folder)).second) all.push_back(read_stored_run(folder));
    }
  }
  require(!all.empty() || !ledgers.empty(),
          "there is nothing to compare; give the folders that 'tenon train --out' wrote");
  if (std::ranges::none_of(all, &std::string::empty, &StoredRun::data_hash)) {
    for (StoredRun& run : all) run.settings["data.hash"] = run.data_hash;
  }
  show_settled_if_it_differs(all);
  const std::vector<std::string> differing = differing_keys(all);
  Json described = Json::array();
  std::ranges::transform(all, std::back_inserter(described), describe_stored);
  return {{"runs", described},
          {"differing", differing},
          {"groups", describe_groups(all, differing)},
          {"total", describe_total(all)},
          {"studies", describe_studies(ledgers, all)}};
}

}  // namespace
}  // namespace tenon::training

tenon_status tenon_runs_compare(const char* const* paths, size_t path_count, const char** json) {
  return tenon::guard([&] {
    thread_local std::string result;
    const char*& place = tenon::non_null(json, "the place for the comparison");
    tenon::require(paths != nullptr || path_count == 0, "the list of paths is null");
    std::vector<std::string> given(path_count);
    for (size_t i = 0; i < path_count; ++i) given[i] = &tenon::non_null(paths[i], "a path");
    result = tenon::training::compare_runs(given).dump(-1, ' ', false,
                                                       tenon::runs::Json::error_handler_t::replace);
    place = result.c_str();
  });
}
