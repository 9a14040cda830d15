// The sampling and the noise of private training. Where a test uses the system's randomness, its
// bounds are six standard errors.
#include <cmath>
#include <numeric>

#include "training/private_fixtures.hpp"

namespace tenon::test {
namespace {

class Mechanism : public PrivateTraining {
 protected:
  // The layer "register" has room for these.
  static constexpr int64_t kRows = 200;
  static constexpr int64_t kSteps = 500;

  // For each step and row, how often the row was drawn.
  Numbers draws(double rate, const Settings& settings = {}) {
    Tensor numbers{{kRows, 1, 1}, Numbers(kRows)};
    std::iota(numbers.values.begin(), numbers.values.end(), 0);
    set_rows(numbers, {numbers.shape, Numbers(kRows, 1)});
    set_layer("register");
    defaults["privacy.max_grad_norm"] = "2";
    defaults["privacy.sample_rate"] = std::to_string(rate);
    defaults["train.epochs"] = std::to_string(kSteps / std::llround(1 / rate));
    return sums(settings);
  }

  // Every gradient is zero, and the noise's deviation is 3.
  Numbers noise(const char* layer, int64_t width, const Settings& settings = {}) {
    const Shape shape{100, 1, width};
    const Tensor zeros{shape, Numbers(element_count(shape))};
    set_rows(zeros, zeros);
    set_layer(layer);
    defaults["privacy.noise_multiplier"] = "1.5";
    defaults["privacy.max_grad_norm"] = "2";
    return sums(settings);
  }
};
TENON_ON_EVERY_DEVICE(Mechanism);

// Kolmogorov's test, which the true distribution fails once in a hundred million times.
void expect_normal(Numbers values, double deviation) {
  const auto count = static_cast<double>(values.size());
  EXPECT_NEAR(norm_of(values) / std::sqrt(count) / deviation, 1, 6 / std::sqrt(2 * count));
  std::ranges::sort(values);
  double widest = 0;
  for (size_t i = 0; i < values.size(); ++i) {
    const double below = std::erfc(-values[i] / deviation / std::sqrt(2)) / 2;
    widest = std::max(widest, std::abs(below - (i + 0.5) / count));
  }
  EXPECT_LT(widest * std::sqrt(count), 3.1);
}

// In standard errors, for values whose mean is zero.
double correlation(const Numbers& a, const Numbers& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0) / norm_of(a) / norm_of(b) *
         std::sqrt(a.size());
}

double self_correlation(const Numbers& values, int64_t lag) {
  return correlation({values.begin() + lag, values.end()}, {values.begin(), values.end() - lag});
}

// Sums of `trials` trials each.
void expect_binomial(const Numbers& counts, double trials, double rate) {
  const auto samples = static_cast<double>(counts.size());
  const double variance = trials * rate * (1 - rate);
  Numbers gaps = counts;
  for (double& gap : gaps) gap -= trials * rate;
  EXPECT_NEAR(std::reduce(gaps.begin(), gaps.end()) / samples, 0,
              6 * std::sqrt(variance / samples));
  EXPECT_NEAR(std::pow(norm_of(gaps), 2) / samples / variance, 1,
              6 * std::sqrt((2 + 1 / variance) / samples));
}

TEST_P(Mechanism, EachRowJoinsEachStepIndependently) {
  for (const double rate : {0.01, 0.1, 0.5}) {
    Numbers drawn = draws(rate, {{"privacy.micro_batch", "16"}});
    Numbers by_step(kSteps);
    Numbers by_row(kRows);
    for (int64_t i = 0; i < kSteps * kRows; ++i) {
      ASSERT_TRUE(drawn[i] == 0 || drawn[i] == 1) << drawn[i];
      by_step[i / kRows] += drawn[i];
      by_row[i % kRows] += drawn[i];
      drawn[i] -= rate;
    }
    expect_binomial(by_step, kRows, rate);
    expect_binomial(by_row, kSteps, rate);
    for (const int64_t lag : {int64_t{1}, int64_t{2}, kRows, kRows * std::lround(1 / rate)}) {
      EXPECT_NEAR(self_correlation(drawn, lag), 0, 6) << rate << ", " << lag;
    }
  }
}

TEST_P(Mechanism, MicroBatchesOfAnySizeTakeTheWholeDraw) {
  defaults["privacy.insecure_seed"] = "true";
  const Numbers whole = draws(0.1, {{"privacy.micro_batch", "200"}});
  EXPECT_GT(norm_of(whole), 90);
  for (const char* slots : {"7", "20"}) {
    EXPECT_EQ(draws(0.1, {{"privacy.micro_batch", slots}}), whole);
  }
  options.no_replay = true;
  EXPECT_EQ(draws(0.1, {{"privacy.micro_batch", "20"}}), whole);
}

// Steps expect 20 rows, so a third of them overflow 21 slots. A device that replays then runs the
// whole update for the first micro-batch too, and must drop it.
TEST_P(Mechanism, AStepThatOverflowsMovesTheOptimizersStateOnce) {
  const Shape shape{kRows, 1, 8};
  set_rows(random_tensor(shape, 1), random_tensor(shape, 2));
  set_layer("tied");
  defaults.insert({{"optimizer", R"({ type = "adam", lr = 0.01 })"},
                   {"privacy.sample_rate", "0.1"},
                   {"privacy.noise_multiplier", "1"},
                   {"privacy.insecure_seed", "true"},
                   {"train.epochs", "5"}});
  const Numbers whole = sums({{"privacy.micro_batch", "200"}});
  const Numbers split = sums({{"privacy.micro_batch", "21"}});
  EXPECT_GT(norm_of(whole), 0.1);
  for (size_t i = 0; i < whole.size(); ++i) EXPECT_NEAR(split[i], whole[i], 1e-5);
}

TEST_P(Mechanism, AnUpdateThatAssignsPastItsScopeIsRefused) {
  const Shape shape{4, 1, 8};
  set_rows(random_tensor(shape, 1), random_tensor(shape, 2));
  set_layer("linear");
  Settings peeking = defaults;
  peeking["schedule.type"] = "peeking";
  EXPECT_TRUE(refuses(peeking, {"privately", "reads the batch"}));
  for (const std::string kind : {"optimizer", "schedule"}) {
    Settings settings = defaults;
    settings[kind + ".type"] = "bypassing";
    EXPECT_TRUE(refuses(settings, {kind + " 'bypassing'", "privately", "'kept'", "scope"}));
    settings["privacy.enabled"] = "false";
    EXPECT_NO_THROW(prepare(settings));
  }
}

TEST_P(Mechanism, ABatchThatDoesNotFitIsSplit) {
  const Shape shape{400, 16, 24};
  set_rows(random_tensor(shape, 1), random_tensor(shape, 2));
  set_layer("own_attention");
  defaults["privacy.micro_batch"] = "400";
  const Numbers whole = sums();
  const uint64_t needed = train(defaults).at("peak_device_bytes");
  options.max_memory = needed / 2;
  const Numbers split = sums();
  for (size_t i = 0; i < whole.size(); ++i) EXPECT_NEAR(split[i], whole[i], 1e-4);
}

TEST_P(Mechanism, TheNoiseIsSigmaTimesTheClipWhateverTheMicroBatches) {
  for (const char* slots : {"2", "100"}) {
    expect_normal(noise("linear", 301, {{"privacy.micro_batch", slots}}), 3);
  }
  expect_normal(noise("linear", 400, {{"train.batch_size", "50"}}), 3.0 / 50);
  expect_normal(noise("two_biases", 5000, {{"privacy.clipping", "per_layer"}}), 3);
}

TEST_P(Mechanism, TheNoiseIsIndependentAcrossWeightsTensorsAndSteps) {
  const Numbers two_tensors = noise("two_biases", 9999);
  for (const int64_t lag : {1, 2, 16, 9998, 9999, 10000}) {
    EXPECT_NEAR(self_correlation(two_tensors, lag), 0, 6) << lag;
  }
  expect_normal(noise("linear", 200, {{"train.epochs", "9"}}), 3 * 3);
}

TEST_P(Mechanism, ASmallTensorGetsTheSameStreamAsALargeOne) {
  defaults["privacy.insecure_seed"] = "true";
  defaults["train.epochs"] = "3";
  for (const char* slots : {"7", "100"}) {
    const Settings settings{{"privacy.micro_batch", slots}, {"train.batch_size", "50"}};
    const Numbers small = noise("linear", 30, settings);
    const Numbers large = noise("linear", 100, settings);
    expect_normal(small, 3 * std::sqrt(3) / 50);
    for (size_t i = 0; i < small.size(); ++i) ASSERT_NEAR(small[i], large[i], 1e-6) << i;
  }
}

// The rounding to the usual grid would take too much of the clip here.
TEST_P(Mechanism, GreatNoiseHasAFinerGrid) {
  expect_normal(noise("linear", 100, {{"privacy.noise_multiplier", "1e5"}}), 2e5);
}

TEST_P(Mechanism, EmptyStepsAddNoiseAndCount) {
  expect_normal(noise("linear", 200, {{"privacy.sample_rate", "0.001"}}), 3 * std::sqrt(1000));
  defaults["privacy.sample_rate"] = "0.001";
  EXPECT_EQ(train(defaults).at("total_steps"), 1000);
}

TEST_P(Mechanism, NoiseReachesEveryRowOfATable) { expect_normal(noise("table", 8), 3); }

TEST_P(Mechanism, TheSeedFixesNeitherNoiseNorSamplingNorMasks) {
  EXPECT_NEAR(correlation(noise("linear", 100), noise("linear", 100)), 0, 6);
  defaults.clear();
  EXPECT_NE(draws(0.1), draws(0.1));
  defaults.clear();
  const Shape shape{9, 1, 64};
  set_rows(random_tensor(shape, 1), random_tensor(shape, 2));
  set_layer("dropped");
  EXPECT_NE(sums(), sums());
}

TEST_P(Mechanism, ASecondRunOfOneTrainerHasNewNoise) {
  noise("linear", 16);
  const Trainer trainer = prepare(defaults);
  trainer.run();
  const std::string first = model_bytes();
  trainer.run();
  EXPECT_NE(model_bytes(), first);
}

TEST_P(Mechanism, TheInsecureSeedFixesTheNoise) {
  defaults["privacy.insecure_seed"] = "true";
  const Numbers first = noise("linear", 100);
  EXPECT_EQ(noise("linear", 100), first);
  EXPECT_NE(noise("linear", 100, {{"train.seed", "1"}}), first);
}

}  // namespace
}  // namespace tenon::test
