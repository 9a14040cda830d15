// The command audit, and the lines about an audit in a run's output.
#include "audit.hpp"

#include <fmt/format.h>

#include <cmath>

#include "commands.hpp"
#include "console.hpp"
#include "privacy.hpp"

namespace tenon::app {
namespace {

// JSON has no infinity, and no NaN.
double number_or(const Json& value, double absent) {
  return value.is_number() ? value.get<double>() : absent;
}

std::string format_bound(const Json& bound) {
  return fmt::format("{:.2f}", std::floor(bound.get<double>() * 100) / 100);
}

void audit(const Arguments& arguments) {
  train(arguments, [&](const Recipe& recipe) {
    recipe.set("privacy.enabled", "true");
    recipe.set("privacy.audit", "true");
    if (const auto canaries = arguments.integer("canaries", 1, INT64_MAX)) {
      recipe.set("privacy.canaries", text(*canaries));
    }
  });
}

}  // namespace

void print_audit(const Json& report) {
  if (!report.contains("audit")) return;
  const Json& audit = report.at("audit");
  const double claim = number_or(audit.at("epsilon"), INFINITY);
  print_line(fmt::format(
      "audit   {}: epsilon is at least {} with {:.0f}% confidence, and {} is claimed",
      audit.at("passed") ? "passed" : "FAILED", format_bound(audit.at("epsilon_lower_bound")),
      audit.at("confidence").get<double>() * 100, format_epsilon(claim)));
  print_line(text("        ", format_count(audit.at("right_guesses")), " of ",
                  format_count(audit.at("guesses")), " guesses about ",
                  format_count(audit.at("canaries")), " canaries were right"));
  const auto ratio = [&](const std::string& name) {
    return fmt::format("{:.3f} +- {:.3f}", number_or(audit.at(name), NAN),
                       number_or(audit.at(name + "_deviation"), NAN));
  };
  print_line(text("        over their stated sizes, the noise is ", ratio("noise_ratio"),
                  " and a canary's signal ", ratio("signal_ratio")));
  if (audit.at("highest_bound").get<double>() <= claim) {
    print_line(text("        the bound could not have exceeded ",
                    format_bound(audit.at("highest_bound")),
                    ", so only those two measurements test this claim"));
  }
}

void require_passed_audit(const Json& report) {
  if (!report.contains("audit") || report.at("audit").at("passed")) return;
  fail(TENON_ERROR_FAILED, "the audit failed: ", report.at("audit").value("reason", ""),
       ". Do not publish this run's results");
}

Command audit_command() {
  std::vector<Flag> flags = train_command().flags;
  std::erase_if(flags, [](const Flag& flag) { return flag.name == std::string("no-privacy"); });
  flags.push_back({"canaries", "N", "how many to plant; 20000 by default"});
  return {
      "audit",
      "RECIPE",
      "Train privately with canaries, and test the claimed epsilon",
      "Makes one private run, as 'tenon train' does, with canaries among its rows. How well\n"
      "they show through the noise gives a lower bound on epsilon, at 95% confidence. The exit\n"
      "status is 1 if that exceeds the claim, or if the noise or the clipping is not as stated.\n"
      "The run spends its epsilon like any other.\n\n"
      "  tenon audit mnist --data sample --target-epsilon 4 --batch-size 512\n"
      "  tenon audit study.toml --out runs/audited",
      flags,
      audit};
}

}  // namespace tenon::app
