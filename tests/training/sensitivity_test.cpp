// How far one more row moves a step's sum, rounding included. The row comes first, so that every
// other changes its slot, and some their micro-batch.
#include <cmath>
#include <iostream>

#include "training/private_fixtures.hpp"

namespace tenon::test {
namespace {

constexpr double kClip = 0.01;

class Sensitivity : public PrivateTraining {
 protected:
  // The first row of each tensor is the one that is added. Gives the move in clips.
  double moved(Tensor inputs, Tensor targets, Settings settings) {
    settings.insert({{"privacy.max_grad_norm", std::to_string(kClip)},
                     {"privacy.rows", std::to_string(inputs.shape[0] - 1)},
                     {"privacy.micro_batch", "0"}});
    set_rows(inputs, targets);
    Numbers with_row = sums(settings);
    for (Tensor* tensor : {&inputs, &targets}) {
      const int64_t width = std::ssize(tensor->values) / tensor->shape[0]--;
      tensor->values.erase(tensor->values.begin(), tensor->values.begin() + width);
    }
    set_rows(inputs, targets);
    std::ranges::transform(with_row, sums(settings), with_row.begin(), std::minus());
    return norm_of(with_row) / kClip;
  }

  // With the first row as it is, and then with its gradient zero, which leaves the rounding alone.
  void expect_within_clip(const std::string& what, const Tensor& inputs, const Tensor& targets,
                          const Settings& settings = {}) {
    Tensor silent = targets;
    std::fill_n(silent.values.begin(), silent.values.size() / silent.shape[0], 0);
    for (const char* precision : {"fp32", "tf32", "bf16"}) {
      if (backend() == "cpu" && precision == std::string("tf32")) continue;
      if (backend() == "mixed" && precision != std::string("bf16")) continue;
      Settings all = settings;
      all["train.precision"] = precision;
      const double whole = moved(inputs, targets, all);
      const double rounding = moved(inputs, silent, all);
      const double margin = report_margin(inputs.shape[0] - 1, all);
      std::cout << what << " at " << precision << ": " << whole << " clips, and rounding "
                << rounding << " of a margin of " << margin << "\n";
      EXPECT_LE(whole, 1) << what << " at " << precision;
      EXPECT_LE(rounding, margin) << what << " at " << precision;
    }
  }

  double report_margin(int64_t rows, Settings settings) {
    settings["privacy.rows"] = std::to_string(rows);
    settings.insert(defaults.begin(), defaults.end());
    const auto report = nlohmann::json::parse(prepare(settings).report());
    return report.at("privacy").at("summing_margin");
  }
};
TENON_WITH_EVERY_KIND_OF_PRODUCT(Sensitivity);

// Positive values make all gradients point much the same way, so the sum is as large as can be.
TEST_P(Sensitivity, OfOneRowAmong60000) {
  const Shape shape{60001, 1, 16};
  const Tensor inputs = random_tensor(shape, 1, 0, 1);
  const Tensor targets = random_tensor(shape, 2, 0, 1);
  for (const char* layer : {"linear", "two_biases"}) {
    set_layer(layer);
    expect_within_clip(layer, inputs, targets);
  }
  set_layer("linear");
  expect_within_clip("the most slots", inputs, targets, {{"privacy.micro_batch", "16384"}});
}

// Rounding errors that all go one way would add up faster than the margin grows.
TEST_P(Sensitivity, AmongRowsThatRepeat) {
  set_layer("linear");
  for (const int64_t period : {1, 2, 3}) {
    Tensor inputs = random_tensor({3001, 1, 8}, 3, 0, 1);
    Tensor targets = random_tensor(inputs.shape, 4, 0, 1);
    for (int64_t i = 8 * period; i < std::ssize(inputs.values); ++i) {
      inputs.values[i] = inputs.values[i - 8 * period];
      // One row of each period is clipped, and the others are near what its sum rounds away.
      targets.values[i] = targets.values[i % (8 * period)] * (i / 8 % period == 0 ? 1 : 1e-7);
    }
    expect_within_clip(text("period ", period), inputs, targets);
  }
}

// A row's hidden values are small differences of large terms, so any other order of summing would
// give it another gradient.
TEST_P(Sensitivity, AmongRowsWhoseInputsCancel) {
  for (const int64_t rows : {27, 28, 101}) {
    Tensor inputs = random_tensor({rows, 4, 128}, 5, -1e4, 1e4);
    Tensor targets = random_tensor(inputs.shape, 6);
    for (int64_t i = 0; i < std::ssize(inputs.values); ++i) {
      if (i % 5 < 3) inputs.values[i] = 0;
      if (i / 128 % 2 == 0) continue;
      inputs.values[i] = inputs.values[i - 128];
      targets.values[i] = -targets.values[i - 128] * (1 + 0.01 * std::sin(i));
    }
    for (const char* layer : {"tied", "convolution"}) {
      if (rows != 27 && layer == std::string("convolution")) continue;
      set_layer(layer);
      expect_within_clip(text(layer, " on ", rows), inputs, targets);
    }
  }
}

// A sum over the batch has a term for each position. Only the first row has no padding, so it can
// also decide whether the CPU skips the others'.
TEST_P(Sensitivity, AmongLongRowsWithPadding) {
  set_layer("linear");
  for (const int64_t rows : {9, 49}) {
    for (const double low : {0, -1}) {
      const Shape shape{rows, 128, 288};
      Tensor inputs = random_tensor(shape, 9, low, 1);
      Tensor targets = random_tensor(shape, 10, low, 1);
      for (int64_t i = 128 * 288; i < std::ssize(inputs.values); ++i) {
        if (i / 288 % 128 >= 111) inputs.values[i] = targets.values[i] = 0;
      }
      expect_within_clip(text(rows, " long rows from ", low), inputs, targets);
    }
  }
}

// Each row's second half undoes its first, so the sum is far larger on the way than at its end. A
// tied table is not formed even for rows this long, and odd slots make kernels cut within a row.
TEST_P(Sensitivity, AmongLongRowsWhoseHalvesCancel) {
  const Shape shape{102, 250, 256};
  const int64_t half = shape[1] * shape[2] / 2;
  Tensor inputs = random_tensor(shape, 11, 0, 100);
  Tensor targets = random_tensor(shape, 12, 0, 1);
  for (int64_t i = 2 * half; i < std::ssize(inputs.values); ++i) {
    if (i / half % 2 == 0) continue;
    inputs.values[i] = inputs.values[i - half];
    targets.values[i] = -targets.values[i - half];
  }
  set_layer("looked_up_and_multiplied");
  expect_within_clip("halves", inputs, targets, {{"privacy.micro_batch", "17"}});
}

// The same key gives both runs the same noise, so this is the move of the integers.
TEST_P(Sensitivity, OnTheGridOfTheNoise) {
  set_layer("linear");
  const Shape shape{201, 1, 64};
  for (const char* noise : {"0.01", "300", "30000"}) {
    const double move =
        moved(random_tensor(shape, 7), random_tensor(shape, 8),
              {{"privacy.noise_multiplier", noise}, {"privacy.insecure_seed", "true"}});
    // The weights hold the noise too, and round it.
    EXPECT_NEAR(move, std::sqrt(63.0 / 64) - 0.005, 0.006 + 3e-7 * std::stod(noise)) << noise;
  }
}

}  // namespace
}  // namespace tenon::test
