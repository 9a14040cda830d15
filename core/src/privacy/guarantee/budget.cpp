#include "privacy/guarantee/budget.hpp"

#include <cmath>

#include "privacy/guarantee/epsilon.hpp"

namespace tenon::privacy {
namespace {

constexpr int64_t kEveryEpochUpTo = 100;
constexpr size_t kMarksAhead = 6;

std::string why_no_epsilon(const Mechanism& mechanism) {
  if (mechanism.settings.insecure_seed) {
    return "the seed fixes its noise and sampling (insecure_seed)";
  }
  if (mechanism.noise_multiplier == 0) return "its noise multiplier is 0";
  return std::ranges::count(mechanism.spent.phases, 0.0, &PrivacyPhase::noise_multiplier) > 0
             ? "its noise multiplier was 0 before it was resumed"
             : "";
}

}  // namespace

Budget::Budget(const Mechanism& mechanism) : mechanism_(mechanism) {
  if (!why_no_epsilon(mechanism).empty()) return;
  for (int64_t epoch = 1; epoch < mechanism.epochs;
       epoch += epoch < kEveryEpochUpTo ? 1 : epoch / 20) {
    if (epoch * mechanism.steps_per_epoch >= mechanism.spent.steps_done) marks_.push_back({epoch});
  }
  start(marks_.emplace_back(Mark{mechanism.epochs}));
  start_from(0);
}

double Budget::after(int64_t epoch) {
  if (marks_.empty()) return INFINITY;
  const size_t index = std::ranges::lower_bound(marks_, epoch, {}, &Mark::epoch) - marks_.begin();
  start_from(index);
  return marks_.at(index).epsilon.get();
}

std::string Budget::why_not_private() {
  if (!refutation_.empty()) return refutation_;
  if (marks_.empty()) return why_no_epsilon(mechanism_);
  return std::isinf(planned()) ? "its noise is too weak to prove any epsilon at its delta" : "";
}

void Budget::start(Mark& mark) const {
  if (mark.epsilon.valid()) return;
  mark.epsilon =
      std::async(std::launch::async, total_epsilon, std::cref(mechanism_), mechanism_.spent.count,
                 mechanism_.phases_through(mechanism_.steps_per_epoch * mark.epoch));
}

void Budget::start_from(size_t first) {
  for (size_t i = first; i < std::min(first + kMarksAhead, marks_.size()); ++i) start(marks_[i]);
}

}  // namespace tenon::privacy
