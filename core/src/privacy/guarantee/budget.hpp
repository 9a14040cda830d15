// The epsilon at the end of each epoch of a private run.
#pragma once

#include <future>

#include "training/steps/workload.hpp"

namespace tenon::training {

// Other threads work a few epochs ahead of the questions, so that a device need not wait for one.
class Budget {
 public:
  // `work` is private, and outlives this.
  explicit Budget(const Workload& work);

  // An upper bound, infinite if the run has no guarantee. Past epoch 100 it is the epsilon of an
  // epoch up to 5% later, which keeps the longest run under 300 questions to the accountant.
  double after(int64_t epoch);
  double planned() { return after(work_.job.epochs); }
  // Why the run has no guarantee; empty if it has one.
  std::string why_not_private();

 private:
  struct Mark {
    int64_t epoch = 0;
    std::shared_future<double> epsilon{};
  };

  void start(Mark& mark) const;
  void start_from(size_t first);

  const Workload& work_;
  std::vector<Mark> marks_;  // ascending, and ending with the last epoch
};

}  // namespace tenon::training
