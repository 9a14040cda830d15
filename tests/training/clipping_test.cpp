// Clipping for layers that know nothing of it. tests/reference has the shipped layers.
#include <cmath>

#include "training/private_fixtures.hpp"

namespace tenon::test {
namespace {

using Clipping = PrivateTraining;
TENON_ON_EVERY_DEVICE(Clipping);
using RoundedClipping = PrivateTraining;
TENON_WITH_EVERY_KIND_OF_PRODUCT(RoundedClipping);

Tensor rows_of(const Tensor& tensor, int64_t first, int64_t count) {
  const int64_t width = std::ssize(tensor.values) / tensor.shape[0];
  const auto begin = tensor.values.begin() + first * width;
  return {{count, tensor.shape[1], tensor.shape[2]}, {begin, begin + count * width}};
}

double distance(Numbers a, const Numbers& b) {
  EXPECT_EQ(a.size(), b.size());
  std::ranges::transform(a, b, a.begin(), std::minus());
  return norm_of(a);
}

TEST_P(Clipping, ALayerWithNoPrivacyCodeMatchesOneSampleAtATime) {
  const Shape shape{6, 4, 24};
  const Tensor inputs = random_tensor(shape, 1);
  const Tensor targets = random_tensor(shape, 2);
  for (const char* layer :
       {"tied", "tied_transposed", "samples_last", "standardised", "low_rank", "own_attention",
        "leading_token", "table_in_and_out", "convolution", "vocabulary", "first_positions",
        "looked_up_positions", "interpolated_positions", "scaled_adapter"}) {
    set_layer(layer);
    std::vector<Numbers> alone;
    Numbers norms;
    for (int64_t row = 0; row < shape[0]; ++row) {
      set_rows(rows_of(inputs, row, 1), rows_of(targets, row, 1));
      norms.push_back(norm_of(alone.emplace_back(sums({{"privacy.enabled", "false"}}))));
    }
    Numbers sorted = norms;
    std::ranges::sort(sorted);
    const double clip = sorted[1];
    Numbers expected(alone[0].size());
    for (size_t row = 0; row < alone.size(); ++row) {
      for (size_t i = 0; i < expected.size(); ++i) {
        expected[i] += alone[row][i] * std::min(1.0, clip / norms[row]);
      }
    }
    set_rows(inputs, targets);
    for (const char* method : {"auto", "formed"}) {
      const Numbers got =
          sums({{"privacy.max_grad_norm", std::to_string(clip)}, {"privacy.gradients", method}});
      EXPECT_LT(distance(got, expected), 1e-4 * norm_of(expected)) << layer << ", " << method;
    }
  }
}

TEST_P(Clipping, WhatCouldGetPastTheNoiseIsRefusedByLayer) {
  set_rows(random_tensor({8, 4, 4}, 1), random_tensor({8, 4, 4}, 2));
  const std::map<std::string, std::string> causes{
      {"centred", "mixes"},
      {"mixed_up", "mixes"},
      {"scrambled", "mixes"},
      {"by_slot", "tenon.iota"},
      {"contrasted", "mixes"},
      {"opaque", "test.opaque"},
      {"counting", "0.calls"},
      {"mixing_gradient", "not a sum over separate samples"},
      {"started_from_data", "comes from the data"}};
  for (const auto& [layer, cause] : causes) {
    set_layer(layer);
    EXPECT_TRUE(refuses(defaults, {"layer 0 (" + layer + ")", "privately", cause}));
  }
  set_layer("linear");
  defaults["data.augment"] = R"([{ type = "mixed_up" }])";
  EXPECT_TRUE(refuses(defaults, {"layer augment.0 (mixed_up)", "mixes"}));
}

// The positions come in pairs with nearly the same input and opposite gradients.
TEST_P(RoundedClipping, NoSampleExceedsTheClipWhereItsGradientsNearlyCancel) {
  const Shape shape{1, 4, 96};
  const int64_t half = element_count(shape) / 2;
  for (const char* layer : {"linear", "convolution", "two_biases"}) {
    set_layer(layer);
    for (const char* precision : {"fp32", "tf32", "bf16"}) {
      for (const double gap : {1.0, 1e-2, 1e-4, 1e-6}) {
        Tensor inputs = random_tensor(shape, 3, 50, 100);
        Tensor targets = random_tensor(shape, 4, 50, 100);
        for (int64_t i = 0; i < half; ++i) {
          inputs.values[half + i] = inputs.values[i] * (1 + gap * std::sin(i));
          targets.values[half + i] = -targets.values[i] * (1 + gap * std::cos(i));
        }
        set_rows(inputs, targets);
        const double norm =
            norm_of(sums({{"privacy.max_grad_norm", "1e-4"}, {"train.precision", precision}}));
        EXPECT_LE(norm, 1e-4) << layer << ", " << precision << ", " << gap;
        if (gap == 1) {
          EXPECT_GT(norm, 0.8e-4) << layer << ", " << precision;
        }
        if (layer != std::string("convolution")) continue;
        const double formed = norm_of(sums({{"privacy.max_grad_norm", "1e-4"},
                                            {"train.precision", precision},
                                            {"privacy.gradients", "formed"}}));
        EXPECT_LE(formed, 1e-4) << precision << ", " << gap;
      }
    }
  }
}

// A ghost norm errs upward under bf16, so a clipped gradient is a little shorter than the clip.
TEST_P(RoundedClipping, AWideFactorIsClippedInBlocksUnderBf16) {
  const Shape shape{1, 4, 24};
  for (const char* layer : {"vocabulary", "wide_head"}) {
    set_layer(layer);
    for (const uint64_t seed : {1, 2, 3}) {
      set_rows(random_tensor(shape, seed), random_tensor(shape, seed + 10));
      Numbers exact = sums({{"privacy.enabled", "false"}});
      const Numbers got = sums({{"privacy.max_grad_norm", "1e-3"}, {"train.precision", "bf16"}});
      EXPECT_LE(norm_of(got), 1e-3) << layer;
      EXPECT_GT(norm_of(got), 0.9e-3) << layer;
      const double scale = norm_of(got) / norm_of(exact);
      for (double& value : exact) value *= scale;
      EXPECT_LT(distance(got, exact), 0.03e-3) << layer;
    }
  }
}

// With the table w, the inputs x and the targets t, the lookup's gradient is t and the product's is
// x^T t. Rows of x that are nearly minus one-hot make the two cancel.
TEST_P(RoundedClipping, NoSampleExceedsTheClipWhereATiedTablesUsesCancel) {
  const Shape shape{1, 4, 96};
  set_layer("looked_up_and_multiplied");
  for (const char* precision : {"fp32", "tf32", "bf16"}) {
    for (const double gap : {1.0, 1e-1, 1e-2, 3e-3, 1e-3, 1e-4, 1e-6}) {
      Tensor inputs = random_tensor(shape, 3, 0, gap / 96);
      for (int64_t at = 0; at < 4; ++at) inputs.values[at * 96 + at] -= 1 + gap * std::sin(at + 1);
      set_rows(inputs, random_tensor(shape, 4, 50, 100));
      const double norm =
          norm_of(sums({{"privacy.max_grad_norm", "1e-4"}, {"train.precision", precision}}));
      EXPECT_LE(norm, 1e-4) << precision << ", " << gap;
      if (gap == 1) {
        EXPECT_GT(norm, 0.8e-4) << precision;
      }
    }
  }
}

// A loop has a value unrounded as it stores it, and later loops read it rounded.
TEST_P(RoundedClipping, TheNormAndTheSumSeeTheSameRoundings) {
  // Only a large operand of a product shares its loop with a reduction.
  const Shape shape{1, 2800, 96};
  set_layer("cancelling_branches");
  set_rows(random_tensor(shape, 1), random_tensor(shape, 2));
  EXPECT_LE(norm_of(sums({{"privacy.max_grad_norm", "1e-4"}, {"train.precision", "bf16"}})), 1e-4);
}

// Here the products' norms add up to 16 times the gradient's, as in a long text.
TEST_P(RoundedClipping, ALongSampleReachesMostOfTheClip) {
  const Shape shape{1, 256, 576};
  set_rows(random_tensor(shape, 1), random_tensor(shape, 2));
  for (const char* layer : {"linear", "looked_up_and_multiplied"}) {
    set_layer(layer);
    const double norm =
        norm_of(sums({{"privacy.max_grad_norm", "1"}, {"train.precision", "bf16"}}));
    EXPECT_LE(norm, 1) << layer;
    EXPECT_GT(norm, backend() == "cpu" ? 0.75 : 0.89) << layer;
  }
}

// Two positions nearly cancel, and bf16 holds all their numbers. Some weights round the first
// position's input up and the second's down, which is the most that the margin must cover.
TEST_P(RoundedClipping, NoSampleExceedsTheClipWhereScalingRoundsItsPositionsApart) {
  const Shape shape{1, 2, 16};
  const Tensor ones{shape, Numbers(32, 1)};
  Tensor apart{shape, Numbers(32, -1)};
  std::fill_n(apart.values.begin(), 16, 1 + 5.0 / 128);
  set_layer("linear");
  double largest = 0;
  // The device decides which of the two factors is scaled.
  for (const bool in_inputs : {true, false}) {
    set_rows(in_inputs ? apart : ones, in_inputs ? ones : apart);
    for (int step = 0; step < 48; ++step) {
      const double clip = 0.086 * (1 + step / 200.0);
      const Numbers got =
          sums({{"privacy.max_grad_norm", text(clip)}, {"train.precision", "bf16"}});
      largest = std::max(largest, norm_of(got) / clip);
    }
  }
  EXPECT_LE(largest, 1);
  EXPECT_GT(largest, backend() == "cpu" ? 0.5 : 0.9);
}

// With 16 slots the Gram matrices are large enough to have their odd rows padded. Every number is
// just below one of bf16's, so a norm of unrounded factors would be too small.
TEST_P(RoundedClipping, PaddedRowsChangeNoNorm) {
  if (backend() == "cpu") GTEST_SKIP() << "it pads nothing";
  const Shape shape{1, 257, 1024};
  Tensor inputs = random_tensor(shape, 1, 129, 160);
  for (double& value : inputs.values) value = std::ceil(value) - 0.49;
  set_rows(inputs, random_tensor(shape, 2));
  set_layer("linear");
  const auto norm = [&](const char* slots) {
    return norm_of(sums({{"privacy.micro_batch", slots}, {"train.precision", "bf16"}}));
  };
  EXPECT_NEAR(norm("16") / norm("4"), 1, 2e-4);
}

TEST_P(Clipping, AFactorWhoseSquaresUnderflowStillCounts) {
  set_layer("linear");
  for (const int64_t positions : {1, 4}) {
    const Shape shape{1, positions, 64};
    set_rows(random_tensor(shape, 1, 1e-24, 2e-24), random_tensor(shape, 2, 1e17, 2e17));
    EXPECT_LE(norm_of(sums({{"privacy.max_grad_norm", "1e-7"}})), 1e-7);
  }
}

TEST_P(RoundedClipping, ASampleThatIsNotFiniteAddsNothingAndChangesNoOther) {
  const Shape shape{7, 4, 24};
  for (const char* layer : {"tied", "convolution", "own_attention", "looked_up_and_multiplied"}) {
    set_layer(layer);
    Tensor inputs = random_tensor(shape, 1);
    Tensor targets = random_tensor(shape, 2);
    set_rows(rows_of(inputs, 3, 4), rows_of(targets, 3, 4));
    const Numbers expected = sums();
    const Numbers narrow = sums({{"train.precision", "bf16"}});
    const Numbers rounded = sums({{"train.precision", "tf32"}});
    inputs.values[5] = NAN;
    inputs.values[96 + 5] = INFINITY;
    inputs.values[96 + 40] = -std::numeric_limits<float>::max();
    targets.values[2 * 96 + 5] = 1e30;
    set_rows(inputs, targets);
    for (const char* method : {"auto", "formed"}) {
      EXPECT_LT(distance(sums({{"privacy.gradients", method}}), expected), 1e-5) << layer;
    }
    EXPECT_LT(distance(sums({{"train.precision", "bf16"}}), narrow), 1e-5) << layer;
    EXPECT_LT(distance(sums({{"train.precision", "tf32"}}), rounded), 1e-5) << layer;
  }
}

TEST_P(Clipping, ChangingOneSampleChangesNoOthersShare) {
  const Shape shape{5, 4, 24};
  set_layer("own_attention");
  const Tensor targets = random_tensor(shape, 2);
  Tensor inputs = random_tensor(shape, 1);
  const auto others = [&] {
    set_rows(rows_of(inputs, 0, 1), rows_of(targets, 0, 1));
    const Numbers first = sums();
    set_rows(inputs, targets);
    Numbers all = sums();
    std::ranges::transform(all, first, all.begin(), std::minus());
    return all;
  };
  const Numbers before = others();
  std::fill_n(inputs.values.begin(), 96, 3);
  EXPECT_GT(norm_of(before), 1);
  EXPECT_LT(distance(others(), before), 1e-5);
}

}  // namespace
}  // namespace tenon::test
