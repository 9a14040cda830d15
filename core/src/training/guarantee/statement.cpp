#include "training/guarantee/statement.hpp"

#include <fmt/format.h>

#include "runs/records.hpp"
#include "tenon/context.h"
#include "training/guarantee/budget.hpp"

namespace tenon::training {
namespace {

using Json = nlohmann::ordered_json;
using Sentences = std::vector<std::string>;

constexpr int kStatementVersion = 1;

constexpr const char* kMechanism =
    "Poisson-sampled Gaussian (DP-SGD). Each step takes every training row independently with the "
    "probability sample_rate, clips each row's gradient to an L2 norm of at most max_grad_norm, "
    "adds Gaussian noise of deviation noise_multiplier x max_grad_norm to their sum, and divides "
    "by the fixed divisor.";
constexpr const char* kAdjacency =
    "Two training sets are neighbours if one is the other with one row added or removed.";
constexpr const char* kGivenWeights =
    "The initial weights came from a file (--init-from). Epsilon covers only this run's steps, not "
    "what those weights had learned before, from these rows or any others.";

bool holds_out_rows(const Workload& work) { return !work.data.train.origin_rows.empty(); }

Sentences assumptions(const Workload& work) {
  Sentences sentences{
      "The unit of privacy is one row. Someone who gave several rows has a weaker guarantee.",
      work.job.privacy.value().sample_rate
          ? "The sample rate, the divisor and the number of steps were set outright, and do not "
            "depend on the number of rows."
          : "The number of training rows is treated as public: the sample rate and the number of "
            "steps were derived from it, and reveal it.",
      "The set of classes is public, and does not change when a row is added or removed.",
      work.given_weights
          ? "The recipe was chosen without looking at the training rows, and the initial weights "
            "are taken as public."
          : "The recipe and the initial weights were chosen without looking at the training rows.",
      "The noise and the sampled batches stay secret.",
      "The machine and its plugins are trusted."};
  if (work.job.privacy->public_test) {
    sentences.emplace_back(
        "The test set is public. Its metrics are in the run's folder, and choose the epoch of "
        "best.safetensors, which has the same guarantee. A run that stopped early keeps the "
        "epsilon "
        "of all its planned steps.");
  }
  if (holds_out_rows(work)) {
    sentences.emplace_back(
        "The data had no test set, so some of its rows were held out by their position. The "
        "guarantee is about the training rows that were left, with that split taken as given. It "
        "is not about the data as it was before the split, where one more row would move others "
        "across the split.");
  }
  return sentences;
}

Sentences not_covered(const Workload& work) {
  Sentences sentences{
      ("Floating-point noise. The proof is for real numbers; the noise and the sums have finite "
       "precision, whose patterns can leak."),
      ("The noise's truncation at 7.54 deviations. The accountant takes the noise to be unbounded, "
       "and the difference is not added to delta."),
      ("Training-set metrics (train_loss and train_accuracy) and row counts. They are printed and "
       "reported without noise, and are kept out of the run's folder."),
      holds_out_rows(work)
          ? "The held-out rows. The metrics on that split are computed from them without noise."
          : "The test set's rows. The metrics on that split are computed from them without noise.",
      "Class names, their number and order, and the shape of a row.",
      ("Timing and memory use, which follow the number of rows, the sizes of the drawn batches "
       "and, "
       "on a CPU, their zeros. Of these, the run's folder has each phase's total time."),
      "The checkpoint, which holds a hash of the data and training-set metrics. Do not share it.",
      ("Warnings and errors about the data, and whether and when a run stops on a loss that is not "
       "finite."),
      "Hyperparameter tuning and every other run on the same rows. Each spends its own budget.",
      "A choice of more epochs or other noise that was made by looking at this run's results."};
  if (work.given_weights) sentences.emplace_back(kGivenWeights);
  return sentences;
}

Json parameters(const Workload& work) {
  const recipe::PrivacySettings& settings = work.job.privacy.value();
  const Mechanism& mechanism = work.mechanism.value();
  const privacy::Phases phases =
      mechanism.phases_through(mechanism.steps_per_epoch * work.job.epochs);
  Json values{{"accountant", settings.accountant.path},
              {"delta", settings.delta},
              {"noise_multiplier", mechanism.noise_multiplier},
              {"max_grad_norm", mechanism.max_grad_norm},
              {"clipping", settings.per_layer ? "per_layer" : "flat"},
              {"sample_rate", mechanism.sample_rate},
              {"divisor", mechanism.divisor},
              {"steps", privacy::count_steps(phases)},
              {"steps_per_epoch", mechanism.steps_per_epoch},
              {"initial_weights", work.given_weights ? "file" : "seed"},
              {"held_out", holds_out_rows(work)}};
  if (phases.size() > 1) values["phases"] = runs::describe_phases(phases);
  if (settings.target_epsilon) values["target_epsilon"] = *settings.target_epsilon;
  return values;
}

Json verdict(const Workload& work) {
  const std::string reason = why_not_private(work);
  Json values{{"private", reason.empty()}};
  if (!reason.empty()) values["reason"] = reason;
  return values;
}

std::string section(const char* title, const Sentences& items) {
  std::string lines = text("\n## ", title, "\n\n");
  for (const std::string& item : items) lines += text("- ", item, "\n");
  return lines;
}

}  // namespace

Json describe_guarantee(const Workload& work, double epsilon) {
  Json guarantee = verdict(work);
  guarantee["epsilon"] = epsilon;  // infinity becomes null
  guarantee.update(parameters(work));
  guarantee["mechanism"] = kMechanism;
  if (why_not_private(work).empty()) {
    guarantee["adjacency"] = kAdjacency;
    guarantee["assumptions"] = assumptions(work);
    guarantee["not_covered"] = not_covered(work);
  }
  return guarantee;
}

std::string statement_page(const Workload& work, double epsilon) {
  const std::string reason = why_not_private(work);
  std::string page = text("# Privacy statement\n\nFormat ", kStatementVersion,
                          ", written by Tenon ", tenon_version(), ".\n\n");
  page += reason.empty()
              ? fmt::format(
                    "The weights in model.safetensors are differentially private with "
                    "respect to the training rows, with epsilon = {} and delta = {}.\n",
                    epsilon, work.job.privacy.value().delta)
              : text(
                    "The weights in model.safetensors are NOT PRIVATE. The run has no guarantee, "
                    "because ",
                    reason, ".\n");
  if (reason.empty() && work.given_weights) page += text("\n", kGivenWeights, "\n");
  Sentences values;
  for (const Json given = parameters(work); const auto& [name, value] : given.items()) {
    values.push_back(text(name, ": ", value.dump()));
  }
  page += section("Mechanism", {kMechanism}) + section("Parameters", values);
  if (!reason.empty()) return page;
  return page + section("Adjacency", {kAdjacency}) + section("Assumptions", assumptions(work)) +
         section("Not covered", not_covered(work));
}

}  // namespace tenon::training
