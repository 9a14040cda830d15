// The command privacy, and the lines about privacy in a run's output.
#include "privacy.hpp"

#include <fmt/format.h>

#include <cmath>

#include "commands.hpp"
#include "console.hpp"
#include "html.hpp"
#include "tenon/privacy.hpp"

namespace tenon::app {
namespace {

constexpr double kDefaultDelta = 1e-5;

std::string budget_of(const Json& privacy) {
  const Json& epsilon = privacy.at("epsilon");
  return fmt::format("epsilon {} at delta {} ({} accountant)",
                     format_epsilon(epsilon.is_null() ? INFINITY : epsilon.get<double>()),
                     privacy.at("delta").get<double>(), privacy.value("accountant", ""));
}

std::string steps_of(const Json& privacy) {
  return fmt::format("noise multiplier {}, sample rate {:.6g}, {} steps",
                     privacy.at("noise_multiplier").get<double>(),
                     privacy.at("sample_rate").get<double>(), format_count(privacy.at("steps")));
}

std::string verdict_of(const Json& privacy) {
  return privacy.value("private", false) ? budget_of(privacy)
                                         : "NOT PRIVATE, because " + privacy.value("reason", "");
}

void plan_budget(const Arguments& arguments) {
  for (const char* flag : {"sample-rate", "steps"}) {
    require(arguments.has(flag), "--", flag, " is missing. See 'tenon privacy --help'.");
  }
  const auto given_noise = arguments.real("noise-multiplier");
  const auto target = arguments.real("target-epsilon");
  require(given_noise.has_value() != target.has_value(),
          "give exactly one of --noise-multiplier and --target-epsilon");
  const double rate = arguments.real("sample-rate").value();
  const int64_t steps = arguments.integer("steps", 0, INT64_MAX).value();
  const double delta = arguments.real("delta").value_or(kDefaultDelta);
  const std::string accountant = arguments.string("accountant", "prv");

  const Context context = load_plugins(arguments);
  const double noise = given_noise
                           ? *given_noise
                           : calibrate_noise(context, rate, steps, delta, *target, accountant);
  const double epsilon = epsilon_of(context, {{rate, noise, steps}}, delta, accountant);
  Json plan{{"epsilon", epsilon}, {"noise_multiplier", noise},
            {"delta", delta},     {"sample_rate", rate},
            {"steps", steps},     {"accountant", accountant}};
  if (target) plan["target_epsilon"] = *target;
  if (std::isinf(epsilon)) print_note("warning: with so little noise, a run is NOT PRIVATE");
  if (arguments.has("json")) {
    print_json(plan);
  } else {
    print_result(text(budget_of(plan), "\n", steps_of(plan)));
  }
}

}  // namespace

std::string format_epsilon(double epsilon) { return reports::rounded_up(epsilon); }

std::string size_of(const Json& privacy) {
  const std::string rows = format_count(privacy.at("rows"));
  const char* noun = privacy.contains("rows_per_unit") ? "units" : "rows";
  if (!privacy.contains("rows_deviation")) return text("taken to be ", rows, " ", noun);
  return fmt::format("about {} +- {:.0f} {} by a noisy count", rows,
                     privacy.at("rows_deviation").get<double>(), noun);
}

void print_privacy_plan(const Json& privacy) {
  std::string steps;
  for (const Json& phase : privacy.value("phases", Json::array({privacy}))) {
    steps += (steps.empty() ? "" : "; then ") + steps_of(phase);
  }
  print_line(fmt::format("privacy {}, clipping norm {}, divisor {}", steps,
                         privacy.at("max_grad_norm").get<double>(),
                         format_count(privacy.at("divisor"))));
  if (privacy.contains("rows_per_unit")) {
    print_line(text("        a step samples units, and averages up to ",
                    format_count(privacy.at("rows_per_unit")), " rows of each before the clip"));
  }
  if (!privacy.value("private", false)) {
    print_line("        " + verdict_of(privacy));
    return;
  }
  print_line("        the run will spend " + budget_of(privacy));
  if (privacy.at("initial_weights") == "file") {
    print_line(
        "        the initial weights came from a file: epsilon covers only this run's steps");
  }
  if (const double counting = privacy.at("count_epsilon"); counting > 0) {
    print_line(text("        the count takes ", format_epsilon(counting),
                    " of it; a public size in privacy.rows would save that"));
  }
  if (privacy.contains("older_steps")) {
    print_line(text("        the first ", format_count(privacy.at("older_steps")),
                    " steps have the older guarantee of Tenon 1.0: see the statement"));
  }
  print_line("        epsilon covers the metrics with '+-', which is the deviation of their noise");
  if (!privacy.contains("study")) return;
  const Json& study = privacy.at("study");
  print_line(fmt::format("study   {}: a budget of epsilon {} at delta {}",
                         study.value("ledger", ""), study.at("budget").get<double>(),
                         study.at("delta").get<double>()));
  print_line(fmt::format("        this run takes {}% of it, which makes {}% in all{}",
                         reports::rounded_up(100 * study.at("share").get<double>()),
                         reports::rounded_up(100 * study.at("reserved_share").get<double>()),
                         study.at("fits") ? "" : ", so it does NOT FIT"));
}

void print_guarantee(const Json& privacy) { print_line("privacy " + verdict_of(privacy)); }

Command privacy_command() {
  return {
      "privacy",
      "",
      "Plan a privacy budget",
      "Gives the epsilon of a noise multiplier, or the noise multiplier for an epsilon, over\n"
      "steps that draw Poisson batches. Neighbouring sets differ by one row added or removed.\n\n"
      "  tenon privacy --sample-rate 0.01 --steps 5000 --delta 1e-5 --noise-multiplier 1.1\n"
      "  tenon privacy --sample-rate 0.01 --steps 5000 --delta 1e-5 --target-epsilon 3",
      {{"sample-rate", "Q", "the chance that a step takes a row: batch size / rows"},
       {"steps", "T", "the number of steps in the whole run"},
       {"delta", "D", "1e-5 by default; keep it well below 1 / rows"},
       {"noise-multiplier", "S", "the noise's deviation over the clipping norm"},
       {"target-epsilon", "E", "find the least noise that spends at most this"},
       {"accountant", "NAME", "prv (the default), rdp or a plugin's"}},
      plan_budget};
}

}  // namespace tenon::app
