// The epsilon at the end of each epoch of a private run.
#pragma once

#include <future>

#include "privacy/mechanism.hpp"

namespace tenon::privacy {

// Other threads work a few epochs ahead of the questions, so that a device need not wait for one.
class Budget {
 public:
  // The mechanism outlives this.
  explicit Budget(const Mechanism& mechanism);

  // An upper bound, infinite if the run has no guarantee. Past epoch 100 it is the epsilon of an
  // epoch up to 5% later, which keeps the longest run under 300 questions to the accountant.
  double after(int64_t epoch);
  double planned() { return after(mechanism_.epochs); }
  const Mechanism& mechanism() const { return mechanism_; }
  // Why the run has no guarantee; empty if it has one.
  std::string why_not_private();
  // Withdraws the guarantee for that reason or, with none, gives it back.
  void refute(std::string reason) { refutation_ = std::move(reason); }

 private:
  struct Mark {
    int64_t epoch = 0;
    std::shared_future<double> epsilon{};
  };

  void start(Mark& mark) const;
  void start_from(size_t first);

  const Mechanism& mechanism_;
  std::string refutation_;
  std::vector<Mark> marks_;  // ascending, and ending with the last epoch
};

}  // namespace tenon::privacy
