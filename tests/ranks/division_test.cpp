// Properties of the ranks' shares, on random weights and totals.
#include "runtime/ranks/division.hpp"

#include <gtest/gtest.h>

#include <random>

namespace tenon::ranks {
namespace {

std::vector<double> random_weights(std::mt19937& random) {
  std::vector<double> weights(1 + random() % 9);
  for (double& weight : weights) weight = random() % 3 == 0 ? 0 : std::exp(random() % 800 / 100.0);
  weights[random() % weights.size()] += 1;
  return weights;
}

TEST(Division, GivesEachSampleToOneRank) {
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  for (int trial = 0; trial < 2000; ++trial) {
    const std::vector<double> weights = random_weights(random);
    const auto total = static_cast<int64_t>(1 + random() % (trial % 2 == 0 ? 12 : 100000));
    const auto fewest = static_cast<int64_t>(1 + random() % 2);
    int64_t next = 0;
    for (int32_t rank = 0; rank < std::ssize(weights); ++rank) {
      const Division division(rank, weights);
      const tenon_share share = division.share(total, fewest);
      ASSERT_EQ(share.total, total);
      ASSERT_GE(share.count, std::min(fewest, total));
      ASSERT_LE(share.first + share.count, total);
      ASSERT_NEAR(division.range(total).count, division.fraction() * total, 1);
      if (share.stands_in != 0) continue;
      ASSERT_GT(weights[rank], 0);
      ASSERT_EQ(share.first, next);
      next += share.count;
    }
    ASSERT_EQ(next, total);
  }
}

}  // namespace
}  // namespace tenon::ranks
