// An audit's canaries, as a private step carries them.
//
// The sampler draws canaries as it draws rows. A coin, tossed once, says whether each is present.
// One that is has a gradient far above the clipping norm, in a coordinate of its own beside the
// model's parameters. That goes through the step's norms, clipping, sums and noise, and only the
// noisy mean is scored. No row has a gradient in those coordinates, and no canary has one in the
// model's.
#pragma once

#include "model/assignments.hpp"
#include "privacy/clipping/clip.hpp"
#include "privacy/mechanism.hpp"

namespace tenon::privacy {

// F32 [canaries]. They are variables so that a checkpoint has them. In the sums over the steps, x
// is a canary's coordinate in deviations of the stated noise, and m the clipping norm in that unit.
constexpr const char* kCanaryCoins = "audit/coins";      // 1 if it is present, else 0
constexpr const char* kCanaryScores = "audit/scores";    // the log likelihood ratio of its presence
constexpr const char* kCanarySignals = "audit/signals";  // the sum of m x
constexpr const char* kCanarySquares = "audit/squares";  // the sum of x^2 - 1

// For the program that initialises the model, once `variables` has the model's own.
void start_canaries(Graph graph, const Mechanism& mechanism, model::Variables& variables);

// Those of one micro-batch. In a run without an audit, every function changes nothing.
class Canaries {
 public:
  // `drawn`, I32 [slots], has the number of each slot's canary, or a negative one.
  Canaries(const Mechanism& mechanism, const model::Variables& variables, Value drawn);

  // `marks`, F32, has as many entries for each slot. Those of present canaries become 1.
  Value also_marked(Value marks) const;
  // The values that tell the slots' gradients apart.
  void append_samples(Values& samples) const;
  // The number of their coordinates: one for each canary in each group that is clipped on its own.
  int64_t weights() const { return std::ssize(coordinates_) * mechanism_.settings.canaries; }
  // By group, each with the variable that names its sums.
  void append_gradients(std::vector<clipping::Gradient>& gradients,
                        std::vector<const model::Variable*>& summed) const;
  // Takes theirs off the end of a step's noisy means, and adds them to the scores.
  Values score(Values means, model::Assignments& next) const;

 private:
  const Mechanism& mechanism_;
  const model::Variables& variables_;
  std::vector<model::Variable> coordinates_;
  Value drawn_;
  Value present_;  // F32 [slots]
};

}  // namespace tenon::privacy
