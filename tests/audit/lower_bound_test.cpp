// The audit's bound against published values, and on mechanisms whose epsilon is known.
#include "privacy/audit/lower_bound.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <functional>
#include <random>

namespace tenon::privacy {
namespace {

// From the paper of Steinke, Nasr and Jagielski.
TEST(LowerBound, GivesThePublishedValues) {
  EXPECT_NEAR(epsilon_lower_bound({100, 100, 75}, 0, 0.05), 0.702, 1e-3);
  EXPECT_NEAR(epsilon_lower_bound({100, 100, 75}, 1e-4, 0.05), 0.699, 1e-3);
  EXPECT_NEAR(epsilon_lower_bound({1000, 100, 75}, 1e-4, 0.05), 0.673, 1e-3);
  EXPECT_NEAR(epsilon_lower_bound({100'000, 1510, 1439}, 1e-5, 0.05), 2.675, 1e-3);
}

TEST(LowerBound, IsZeroForGuessesThatShowNothing) {
  for (const int64_t right : {0, 50, 55}) {
    EXPECT_EQ(epsilon_lower_bound({1000, 100, right}, 1e-5, 0.05), 0);
  }
}

using Score = std::function<float(bool present, std::mt19937_64& random)>;

// How many of 400 audits give a bound above `epsilon`.
int count_above(double epsilon, double delta, const Score& score) {
  constexpr int kCanaries = 1000;
  std::mt19937_64 random(1);  // NOLINT(*-random-generator-seed): a repeatable test
  std::vector<float> scores(kCanaries);
  std::vector<float> coins(kCanaries);
  int above = 0;
  for (int audit = 0; audit < 400; ++audit) {
    for (int i = 0; i < kCanaries; ++i) {
      coins[i] = static_cast<float>(random() % 2);
      scores[i] = score(coins[i] != 0, random);
    }
    above += guess_canaries(scores, coins, delta).epsilon > epsilon ? 1 : 0;
  }
  return above;
}

// The worst case at epsilon 1. With the probability delta, it shows the coin outright.
Score randomized_response(double delta) {
  return [delta](bool present, std::mt19937_64& random) {
    const float truth = present ? 1 : -1;
    if (std::bernoulli_distribution(delta)(random)) return 100 * truth;
    return std::bernoulli_distribution(1 / (1 + std::exp(-1.0)))(random) ? truth : -truth;
  };
}

TEST(LowerBound, RarelyExceedsATrueEpsilon) {
  EXPECT_LE(count_above(1, 0, randomized_response(0)), 20);
  EXPECT_LE(count_above(1, 0.02, randomized_response(0.02)), 20);
}

TEST(LowerBound, ComesNearATrueEpsilon) {
  EXPECT_GE(count_above(0.5, 0, randomized_response(0)), 340);
}

TEST(LowerBound, FindsADeltaThatWasNotClaimed) {
  EXPECT_GE(count_above(1, 0, randomized_response(0.04)), 340);
}

}  // namespace
}  // namespace tenon::privacy
