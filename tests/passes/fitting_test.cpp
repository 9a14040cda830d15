// The search for a size that fits in memory.
#include "runtime/fitting.hpp"

#include <gtest/gtest.h>

#include <random>

namespace tenon {
namespace {

TEST(Fitting, FindsWhatHalvingWouldInAFewAttempts) {
  for (int seed = 0; seed < 1000; ++seed) {
    std::mt19937_64 random(seed);
    const auto draw = [&](int64_t most) { return 1 + static_cast<int64_t>(random() % most); };
    const int64_t wanted = draw(1 << 20);
    const int64_t each = draw(10'000);
    const int64_t spare = draw(int64_t{1} << draw(34)) - 100;
    const auto lack = [&](int64_t size) { return std::max<int64_t>(0, each * size - spare); };
    int64_t halved = wanted;
    while (halved > 1 && lack(halved) > 0) halved = (halved + 1) / 2;

    int attempts = 0;
    const auto found = largest_that_fits(wanted, 1, [&](int64_t size) {
      ++attempts;
      return lack(size);
    });
    EXPECT_EQ(found, lack(halved) == 0 ? std::optional(halved) : std::nullopt);
    EXPECT_LE(attempts, 8) << wanted << " " << each << " " << spare;
  }
}

TEST(Fitting, TriesEveryHalfWhereTheLackIsNotKnown) {
  std::vector<int64_t> tried;
  const auto attempt = [&](int64_t size) {
    tried.push_back(size);
    return 1;
  };
  EXPECT_FALSE(largest_that_fits(37, 4, attempt));
  EXPECT_EQ(tried, (std::vector<int64_t>{37, 19, 10, 5, 4}));
}

}  // namespace
}  // namespace tenon
