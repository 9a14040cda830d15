#include "compare/tables.hpp"

#include <fmt/ranges.h>

#include <set>

namespace tenon::app {
namespace {

using reports::rounded_up;
using reports::Table;

// More get a table of their own.
constexpr size_t kMostSettingColumns = 4;
constexpr const char* kNotCovered =
    "It rests on the assumptions on each run's page, and covers no separate or public test set.";

Words metrics_to_show(const Json& groups, Words asked) {
  std::set<std::string> found;
  for (const Json& group : groups) {
    for (const auto& [name, spread] : group.at("metrics").items()) found.insert(name);
  }
  const Words known(found.begin(), found.end());
  for (const std::string& name : asked) {
    require(found.contains(name), "no run has the metric '", name, "'.", suggest(name, known));
  }
  if (!asked.empty()) return asked;
  std::ranges::copy_if(known, std::back_inserter(asked), [](const std::string& name) {
    return name.find('/') == std::string::npos && name != "test_majority_share";
  });
  return asked;
}

std::string spread_cell(const Json& group, const std::string& metric) {
  if (!group.at("metrics").contains(metric)) return "-";
  const Json& spread = group.at("metrics").at(metric);
  std::string cell = fmt::format("{:.4g}", spread.at("mean").get<double>());
  if (!spread.at("std").is_null())
    cell += fmt::format(" +- {:.2g}", spread.at("std").get<double>());
  const size_t runs = spread.at("runs");
  return runs < group.at("runs").size() ? text(cell, " (", runs, " of them)") : cell;
}

std::string setting_cell(const Json& group, const std::string& key) {
  const Json& value = group.at("settings").at(key);
  return value.is_null() ? "-" : value.get<std::string>();
}

std::string group_name(const Json& group) {
  const Json& runs = group.at("runs");
  const std::string first = runs.at(0);
  if (!group.at("complete")) return first + " (unfinished)";
  return runs.size() == 1 ? first : text(first, " and ", runs.size() - 1, " more");
}

ComparisonPart results_part(const Json& groups, const Words& keys, const Words& metrics) {
  const auto any_group = [&](const auto& holds) {
    return std::any_of(groups.begin(), groups.end(), holds);
  };
  const bool has_epsilon = any_group([](const Json& one) { return !one.at("epsilon").is_null(); });
  ComparisonPart part{"Results", {{"runs", "seeds"}}, {"The metrics are each run's last epoch's."}};
  for (const Words* names : {&keys, &metrics}) {
    part.table[0].insert(part.table[0].end(), names->begin(), names->end());
  }
  if (has_epsilon) part.table[0].emplace_back("epsilon");
  for (const Json& group : groups) {
    const std::vector<int64_t> seeds = group.at("seeds");
    Words row{group_name(group), fmt::format("{}", fmt::join(seeds, ","))};
    for (const std::string& key : keys) row.push_back(setting_cell(group, key));
    for (const std::string& metric : metrics) row.push_back(spread_cell(group, metric));
    const Json& epsilon = group.at("epsilon");
    if (has_epsilon) row.push_back(epsilon.is_null() ? "not private" : rounded_up(epsilon));
    part.table.push_back(std::move(row));
  }
  if (any_group([](const Json& one) { return one.at("runs").size() > 1; })) {
    part.sentences.emplace_back(
        "Runs that differ only in their seeds show their mean +- their standard deviation.");
  }
  if (has_epsilon) {
    part.sentences.emplace_back(
        "A private run's scores of its private rows have noise, whose size is on its own page.");
  }
  if (any_group([](const Json& one) {
        return !one.at("epsilon").is_null() && !one.at("metrics").contains("test_loss");
      })) {
    part.sentences.emplace_back(
        "A private run has no score where noise hides it, or its test set is not declared public.");
  }
  return part;
}

ComparisonPart settings_part(const Json& groups, const Words& keys) {
  Table table{{"setting"}};
  for (const Json& group : groups) table[0].push_back(group_name(group));
  for (const std::string& key : keys) {
    Words& row = table.emplace_back(1, key);
    for (const Json& group : groups) row.push_back(setting_cell(group, key));
  }
  return {"Settings that differ", table, {}};
}

ComparisonPart total_part(const Json& comparison) {
  const Json& total = comparison.at("total");
  ComparisonPart part{"Total epsilon", {}, {}};
  if (total.at("epsilon").is_null()) {
    part.sentences = {text("There is none, because ", total.value("reason", ""), ".")};
    return part;
  }
  part.sentences = {
      fmt::format("These runs together have epsilon {} at delta {}, for each {}.",
                  rounded_up(total.at("epsilon")), total.at("delta").get<double>(),
                  total.value("unit", "")),
      "That holds if all were planned beforehand, and no other run used the same data.",
      kNotCovered};
  return part;
}

ComparisonPart study_part(const Json& study, const Json& runs) {
  ComparisonPart part{"Study " + study.value("ledger", ""),
                      {{"run", "date", "attempts", "steps", "of the budget"}},
                      {}};
  for (const Json& entry : study.at("entries")) {
    const std::string folder = entry.at("folder");
    const std::string name = folder.empty() ? entry.value("recipe", "") + " (no folder)" : folder;
    part.table.push_back({entry.at("failed_audit") ? name + " (FAILED its audit)" : name,
                          entry.at("date"), entry.at("attempts").dump(), entry.at("steps").dump(),
                          rounded_up(100 * entry.at("share").get<double>()) + "%"});
  }
  if (study.at("failed_audits") != 0) {
    part.sentences = {"The study has NO GUARANTEE, because one of its runs failed an audit."};
    return part;
  }
  part.sentences = {
      fmt::format("All its runs together have epsilon {} at delta {}, for each {}, however they "
                  "were chosen.",
                  study.at("budget").get<double>(), study.at("delta").get<double>(),
                  study.value("unit", "")),
      kNotCovered,
      fmt::format("{}% of that budget is reserved. Runs: {}. Noisy counts: {}.",
                  rounded_up(100 * study.at("reserved_share").get<double>()),
                  study.at("runs").dump(), study.at("counts").dump())};
  Words outside;
  for (const Json& run : runs) {
    if (run.at("study") != study.at("id")) outside.push_back(run.at("folder"));
  }
  if (!outside.empty()) {
    part.sentences.push_back(fmt::format("It does not cover {}.", fmt::join(outside, ", ")));
  }
  return part;
}

}  // namespace

std::vector<ComparisonPart> comparison_parts(const Json& comparison, Words metrics) {
  const Json& groups = comparison.at("groups");
  const Json& runs = comparison.at("runs");
  const Words keys = comparison.at("differing");
  const bool has_room = keys.size() <= kMostSettingColumns;
  metrics = metrics_to_show(groups, std::move(metrics));
  std::vector<ComparisonPart> parts;
  if (!groups.empty()) parts.push_back(results_part(groups, has_room ? keys : Words(), metrics));
  if (!has_room) parts.push_back(settings_part(groups, keys));
  const auto is_private = [](const Json& run) { return !run.at("unit").is_null(); };
  if (std::any_of(runs.begin(), runs.end(), is_private)) parts.push_back(total_part(comparison));
  for (const Json& study : comparison.at("studies")) parts.push_back(study_part(study, runs));
  return parts;
}

}  // namespace tenon::app
