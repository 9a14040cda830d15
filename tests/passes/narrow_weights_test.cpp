// Weights that are stored as bf16, and that layers see as f32.
#include <cmath>

#include "passes/planner.hpp"

namespace tenon::test {
namespace {

using NarrowPlans = PlannerTest;

TEST_F(NarrowPlans, UnderBf16ProductsReadThemWithoutACopy) {
  const Value weight = cast(input("weight", {512, 32, 16}, TENON_BF16), TENON_F32);
  const Value x = input("x", {2, 512});
  const Value y = matmul(x, reshape(weight, {512, 512}), false, true);
  assign("gradient", differentiate(y, y, {x})[0]);
  const Work work = compile(TENON_PRECISION_BF16);
  EXPECT_EQ(work.product_operands, std::vector<tenon_dtype>(6, TENON_BF16));
  EXPECT_LE(work.loop_bytes, 3 * x.bytes());
}

TEST_F(NarrowPlans, ALookupNeverWidensItsTable) {
  const Value table = cast(input("table", {4096, 64}, TENON_BF16), TENON_F32);
  assign("y", gather(table, input("tokens", {8}, TENON_I32)));
  for (const tenon_precision precision : {TENON_PRECISION_FP32, TENON_PRECISION_BF16}) {
    const Session session(device.get(), session_options(precision));
    session.compile(graph);
    EXPECT_EQ(session.usage().arena_bytes, 0);
  }
}

using NarrowWeights = DeviceTest;
TENON_ON_EVERY_DEVICE(NarrowWeights);

// Small whole numbers, so that every precision is exact.
TEST_P(NarrowWeights, GiveExactResultsAtEveryPrecision) {
  constexpr int64_t kRows = 3;
  constexpr int64_t kWidth = 16;
  const auto whole_numbers = [](const Shape& shape, uint64_t seed, tenon_dtype dtype) {
    Tensor tensor = random_tensor(shape, seed, -3, 3, dtype);
    for (double& value : tensor.values) value = std::round(value);
    return tensor;
  };
  const Tensor x = whole_numbers({kRows, kWidth}, 1, TENON_F32);
  const Tensor weight = whole_numbers({kWidth, kWidth}, 2, TENON_BF16);
  const Tensor tokens{{kRows}, {5, 0, 15}, TENON_I32};
  std::vector<double> products(kRows * kWidth);
  std::vector<double> looked_up;
  for (int64_t row = 0; row < kRows; ++row) {
    for (int64_t column = 0; column < kWidth; ++column) {
      for (int64_t i = 0; i < kWidth; ++i) {
        products[row * kWidth + column] +=
            x.values[row * kWidth + i] * weight.values[column * kWidth + i];
      }
      looked_up.push_back(
          weight.values[static_cast<int64_t>(tokens.values[row]) * kWidth + column]);
    }
  }
  const auto build = [](Graph, const Values& in) {
    const Value wide = cast(in[1], TENON_F32);
    return Values{matmul(in[0], wide, false, true), gather(wide, in[2]), wide};
  };
  for (const auto precision : {TENON_PRECISION_FP32, TENON_PRECISION_TF32, TENON_PRECISION_BF16}) {
    const Tensors results = evaluate(device(), {x, weight, tokens}, build, precision);
    EXPECT_EQ(results[0].values, products) << precision;
    EXPECT_EQ(results[1].values, looked_up) << precision;
    EXPECT_EQ(results[2].values, weight.values) << precision;
  }
}

}  // namespace
}  // namespace tenon::test
