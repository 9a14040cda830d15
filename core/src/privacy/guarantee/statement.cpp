#include "privacy/guarantee/statement.hpp"

#include <fmt/format.h>

#include "base/run_files/records.hpp"
#include "tenon/context.h"

namespace tenon::privacy {
namespace {

using Json = nlohmann::ordered_json;
using Sentences = std::vector<std::string>;

constexpr int kStatementVersion = 2;

constexpr const char* kGivenWeights =
    "The initial weights came from a file (--init-from) or a pretrained model. Epsilon covers only "
    "this run's steps, not "
    "what those weights had learned before, from these rows or any others.";

std::string mechanism_of(const Mechanism& mechanism) {
  const recipe::PrivacySettings& settings = mechanism.settings;
  std::string words = fmt::format(
      "Poisson-sampled discrete Gaussian (DP-SGD). Each step takes every training {0} "
      "independently with the probability sample_rate, clips each {0}'s gradient to an L2 norm "
      "below max_grad_norm, rounds their sum to a fine grid of integers, adds discrete Gaussian "
      "noise of deviation noise_multiplier x max_grad_norm, and divides by the fixed divisor. The "
      "training curve and the score on any held-out {0}s have noise of their own, which is "
      "accounted.",
      mechanism.noun());
  if (mechanism.has_units()) {
    words += text(" A unit's gradient is the mean over up to ", settings.rows_per_unit,
                  " of its rows, which each step draws afresh.");
  }
  if (settings.multiplicity > 1) {
    words +=
        text(" A row's gradient is the mean over ", settings.multiplicity, " augmented copies.");
  }
  return words;
}

std::string adjacency_of(const Mechanism& mechanism) {
  return text("Two data sets are neighbours if one is the other with one ",
              mechanism.has_units() ? "unit, with all its rows," : "row", " added or removed. ",
              mechanism.has_units() ? "Units" : "Rows",
              " that are held out for testing count too, unless they are declared public.");
}

std::string unit_assumption(const Mechanism& mechanism) {
  if (!mechanism.has_units()) {
    return "The unit of privacy is one row. Someone who gave several rows has a weaker guarantee.";
  }
  return text("The unit of privacy is all the rows that have the same '", mechanism.unit,
              "', however many they are. Someone who appears under several ids, or shares one with "
              "someone else, has a weaker guarantee.");
}

std::string older_guarantee(const Mechanism& mechanism) {
  return fmt::format(
      "Steps 1 to {} were made by Tenon 1.0, and have its older guarantee: their noise was "
      "floating-point, their kernels could follow the data, and their log was not covered. The "
      "run keeps that release's sample rate, which may show its number of rows, and its held-out "
      "split, which went by position. So epsilon is about the rows that this split left.",
      mechanism.spent.older_steps);
}

const char* name_of(SizeSource source) {
  constexpr std::array kNames{"recipe", "published", "noisy_count", "older_run", "exact"};
  return kNames.at(static_cast<size_t>(source));
}

std::string size_assumption(const Mechanism& mechanism) {
  if (mechanism.rows_from == SizeSource::kNoisyCount) {
    return fmt::format(
        "The number of {}s is secret. A noisy count of {}, with a deviation of {:.0f}, stands "
        "for it, and its epsilon of {:.4g} is included.",
        mechanism.noun(), mechanism.rows, mechanism.spent.count.deviation(),
        mechanism.spent.count.epsilon());
  }
  if (mechanism.rows_from == SizeSource::kRecipe && mechanism.spent.count.scale > 0) {
    return fmt::format(
        "A noisy count was too rough to use, and its epsilon of {:.4g} is included. The size of {} "
        "{}s follows from the recipe's sample rate, and was never compared with the true count.",
        mechanism.spent.count.epsilon(), mechanism.rows, mechanism.noun());
  }
  return fmt::format("The size of {} {}s is {}, and was never compared with the true count.",
                     mechanism.rows, mechanism.noun(),
                     mechanism.rows_from == SizeSource::kPublished
                         ? "the data set's published one, as are any settings taken from its files"
                         : "taken as public");
}

Sentences assumptions(const Mechanism& mechanism) {
  const recipe::PrivacySettings& settings = mechanism.settings;
  Sentences sentences{
      unit_assumption(mechanism), size_assumption(mechanism),
      "The recipe, with its classes and its scaling, was chosen without looking at the rows.",
      fmt::format(
          "Floating-point rounding, within a row's gradient and in a micro-batch's sum, stays "
          "inside a margin below the clipping norm. That margin is measured, not proved. For sums "
          "it is {:.2g} of the norm, and holds for batches of about the expected size.",
          mechanism.summing_margin),
      "ChaCha20's stream cannot be told from random bits, and its keys stay secret."};
  if (settings.public_test) {
    sentences.emplace_back(
        "The test set is declared public. Its metrics have no noise, and choose the epoch of "
        "best.safetensors, which has the same guarantee. A run that stopped early keeps the "
        "epsilon of all its planned steps.");
  }
  if (settings.public_statistics) {
    sentences.emplace_back("What a plain run computed for [data] is declared public.");
  }
  if (mechanism.given_weights) sentences.emplace_back("The initial weights are taken as public.");
  return sentences;
}

Sentences not_covered(const Mechanism& mechanism) {
  Sentences sentences{
      "Wall time: in the log, in a profile or in files' dates. No run's file holds a duration.",
      "The refusal of a malformed file, which names the place and the cause.",
      "The checkpoint, which only its owner can read. Do not share it.",
      "The machine, its plugins and its network, and a failure for want of memory.",
      "Whatever is declared public: the recipe, and so the classes and the shape of a row.",
      ("Other runs on the same rows, such as tuning, dry runs and 'tenon eval', and a choice of "
       "more epochs or other noise that was made by looking at results.")};
  if (!mechanism.holds_out_rows) {
    sentences.push_back(text("The separate test set",
                             mechanism.has_units() ? ", even a training unit's rows in it" : "",
                             ". Its metrics are printed without noise."));
  }
  if (mechanism.given_weights) sentences.emplace_back(kGivenWeights);
  if (mechanism.spent.older_steps > 0) {
    sentences.push_back(older_guarantee(mechanism));
  }
  return sentences;
}

Json parameters(const Mechanism& mechanism) {
  const recipe::PrivacySettings& settings = mechanism.settings;
  const Phases phases = mechanism.phases_through(mechanism.steps_per_epoch * mechanism.epochs);
  Json values{{"accountant", settings.accountant.path},
              {"delta", settings.delta},
              {"unit", mechanism.unit},
              {"rows", mechanism.rows},
              {"rows_from", name_of(mechanism.rows_from)},
              {"count_epsilon", mechanism.spent.count.epsilon()},
              {"noise_multiplier", mechanism.noise_multiplier},
              {"max_grad_norm", mechanism.max_grad_norm},
              {"summing_margin", mechanism.summing_margin},
              {"clipping", settings.per_layer ? "per_layer" : "flat"},
              {"sample_rate", mechanism.sample_rate},
              {"divisor", mechanism.divisor},
              {"steps", count_steps(phases)},
              {"steps_per_epoch", mechanism.steps_per_epoch},
              {"initial_weights", mechanism.given_weights ? "file" : "seed"},
              {"held_out", mechanism.holds_out_rows}};
  if (mechanism.rows_from == SizeSource::kNoisyCount) {
    values["rows_deviation"] = mechanism.spent.count.deviation();
  }
  if (mechanism.has_units()) values["rows_per_unit"] = settings.rows_per_unit;
  if (settings.multiplicity > 1) values["multiplicity"] = settings.multiplicity;
  if (mechanism.spent.older_steps > 0) values["older_steps"] = mechanism.spent.older_steps;
  if (phases.size() > 1) values["phases"] = runs::describe_phases(phases);
  if (settings.target_epsilon) values["target_epsilon"] = *settings.target_epsilon;
  return values;
}

std::string section(const char* title, const Sentences& items) {
  std::string lines = text("\n## ", title, "\n\n");
  for (const std::string& item : items) lines += text("- ", item, "\n");
  return lines;
}

}  // namespace

Json describe_guarantee(const Mechanism& mechanism, Budget& budget) {
  const std::string reason = budget.why_not_private();
  Json guarantee{{"private", reason.empty()}};
  if (!reason.empty()) guarantee["reason"] = reason;
  guarantee["epsilon"] = budget.planned();  // infinity becomes null
  guarantee.update(parameters(mechanism));
  guarantee["mechanism"] = mechanism_of(mechanism);
  if (reason.empty()) {
    guarantee["adjacency"] = adjacency_of(mechanism);
    guarantee["assumptions"] = assumptions(mechanism);
    guarantee["not_covered"] = not_covered(mechanism);
  }
  return guarantee;
}

std::string statement_page(const Mechanism& mechanism, Budget& budget) {
  const std::string reason = budget.why_not_private();
  std::string page = text("# Privacy statement\n\nFormat ", kStatementVersion,
                          ", written by Tenon ", tenon_version(), ".\n\n");
  page +=
      reason.empty()
          ? fmt::format(
                "The weights in model.safetensors, the run's log and the rest of this folder, but "
                "for the checkpoint, are differentially private with respect to the data's {}s, "
                "with epsilon = {} and delta = {}.\n",
                mechanism.noun(), budget.planned(), mechanism.settings.delta)
          : text(
                "The weights in model.safetensors are NOT PRIVATE. The run has no guarantee, "
                "because ",
                reason, ".\n");
  if (reason.empty() && mechanism.given_weights) page += text("\n", kGivenWeights, "\n");
  if (reason.empty() && mechanism.spent.older_steps > 0) {
    page += text("\n", older_guarantee(mechanism), "\n");
  }
  Json given = parameters(mechanism);
  if (!reason.empty()) given.erase("count_epsilon");
  Sentences values;
  for (const auto& [name, value] : given.items()) {
    values.push_back(text(name, ": ", value.dump()));
  }
  page += section("Mechanism", {mechanism_of(mechanism)}) + section("Parameters", values);
  if (!reason.empty()) return page;
  return page + section("Adjacency", {adjacency_of(mechanism)}) +
         section("Assumptions", assumptions(mechanism)) +
         section("Not covered", not_covered(mechanism));
}

files::Metadata weights_metadata(Budget* budget) {
  if (budget == nullptr || !budget->why_not_private().empty()) return {{"private", "false"}};
  const Mechanism& mechanism = budget->mechanism();
  files::Metadata metadata{{"private", "true"},
                           {"epsilon", fmt::format("{}", budget->planned())},
                           {"delta", fmt::format("{}", mechanism.settings.delta)},
                           {"unit", mechanism.unit}};
  if (mechanism.given_weights) metadata["initial_weights"] = "file";
  if (const int64_t older = mechanism.spent.older_steps) {
    metadata["older_steps"] = text(older);
  }
  return metadata;
}

}  // namespace tenon::privacy
