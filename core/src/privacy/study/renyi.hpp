// Adding up several runs by their Renyi divergence: see docs/privacy-analysis.md.
#pragma once

#include "privacy/guarantee/phases.hpp"

namespace tenon::privacy {

constexpr int64_t kHighestOrder = 1024;

// What a run, or a noisy count, releases.
struct Charge {
  Phases phases{};
  bool scores_held_out = false;
  bool full_train_metrics = false;
  int64_t count_scale = 0;  // of a noisy count, if there is one
};

// A bound on the divergence of what is released, at a whole order from 2.
double divergence(const Charge& charge, int64_t order);

// The terms of a study. Whatever is released while the divergences add up to at most `capacity` is
// (budget, delta)-private, even if each run was chosen from the results of the others.
struct RenyiFilter {
  double budget = 0;
  double delta = 0;
  int64_t order = 0;

  // At the order that leaves room for the most Gaussian noise.
  static RenyiFilter best_for(double budget, double delta);

  double capacity() const;
  bool admits(double divergence, double steps) const;
  double epsilon(double divergence) const;
};

// The least epsilon over the orders, which holds only if all the runs were planned beforehand.
double planned_epsilon(const std::vector<Charge>& charges, double delta);

}  // namespace tenon::privacy
